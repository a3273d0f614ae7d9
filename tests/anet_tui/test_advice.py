"""The hub names no commands. The commands' own table does, and each of them exists."""

import ast
import re
from pathlib import Path

import pytest

import hub
from anet_tui.cli.tasks.text import describe
from anet_tui.formatting import advice
from anet_tui.tui.input.advice import KEYS
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import NewTask
from tests.release.test_command_lines import command_lines, parse

HUB = Path(hub.__file__).parent
_COMMAND = re.compile(r"`anet\b|(?<![\w-])--[a-z]{2}")
_NEVER_SENT = (
    # Raised in the caller's own process.
    "client/",
    "protocol/agent_url/address.py",
    "protocol/nodes/pause.py",
    # For whoever starts the hub or the relay, or asks their own daemon how it is.
    "relay/options.py",
    "store/engines/hub_id.py",
    "store/engines/postgres/schema.py",
    "support/background.py",
)
SENTENCES = sorted(
    {
        *advice.AFTER_REFUSAL.values(),
        *advice.FOR_TASK.values(),
        advice.CONTINUE,
        advice.REMOVE_SCHEDULE,
    }
)


@pytest.fixture(scope="module")
def strings():
    """Each string in the hub's code, with its file. Docstrings are left out."""
    found = []
    for file in HUB.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        found += [
            (file.relative_to(HUB).as_posix(), node.value)
            for node in nodes
            if isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and node not in docstrings
        ]
    return found


def test_the_hub_sends_no_command(strings):
    advising = [(file, text) for file, text in strings if _COMMAND.search(text)]
    assert advising, "the search finds not even what stays on this machine"
    assert [each for each in advising if not each[0].startswith(_NEVER_SENT)] == []


def test_the_hub_and_the_table_name_the_same_cases(strings):
    cases = advice.AFTER_REFUSAL.keys() - set(Reason)
    assert cases <= {text for _, text in strings}
    source = "".join(file.read_text() for file in HUB.rglob("*.py"))
    assert set(re.findall(r'\bcase(?:=|, why = )"(\w+)"', source)) <= cases


def test_each_advised_command_parses():
    for sentence in SENTENCES:
        commands = re.findall("`(.*?)`", advice.filled(sentence, {}))
        assert commands, sentence
        for command in commands:
            (arguments,) = command_lines(command)
            parse(arguments)


def test_the_control_room_has_keys_only_for_commands_that_are_advised():
    assert [command for command in KEYS if f"`anet {command}" not in " ".join(SENTENCES)] == []


def test_advice_takes_its_names_from_the_facts_and_quotes_them():
    error = AnetError(Reason.WRONG_STATE, "It waits.", case="node_paused", node="my worker")
    received = AnetError.from_json(error.to_json())
    assert "`anet resume 'my worker'`" in advice.with_advice(received)


@pytest.mark.parametrize(
    "detail",
    ["admin canceled it.", "admin canceled it; `anet task retry` runs it again."],
    ids=["now", "as 0.1.0 stored it"],
)
async def test_a_task_is_advised_by_its_reason_whatever_its_detail(client, detail):
    await client.create_node(alias="me", runtime="manual")
    sent = await client.hub.send(NewTask(to="me", text="job"))
    await client.hub.cancel(sent.id)
    task = (await client.hub.task(sent.id)).model_copy(update={"detail": detail})
    (line,) = (line for line in describe(task) if line.startswith(detail))
    assert f"`anet task retry {task.id[:8]}`" in line


@pytest.mark.parametrize("facts", [{}, {"case": "from_a_newer_hub"}, {"case": ["no", "word"]}])
def test_an_error_with_no_known_case_stays_as_it_is(facts):
    assert advice.with_advice(AnetError(Reason.NOT_FOUND, "No such.", **facts)) == "No such."
