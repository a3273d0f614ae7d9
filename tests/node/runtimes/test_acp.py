"""The protocol in general, with a small agent; and what is particular to the real opencode."""

import dataclasses
import json
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from hub.protocol import limits
from hub.protocol.approvals import Verdict
from hub.protocol.errors import AnetError, Reason
from hub.protocol.reports import Usage
from tests.support.model import Finish, Tool
from tests.support.opencode import OPENCODE

SUPPORT = Path(__file__).parents[2] / "support"
SMALL_AGENT = [sys.executable, str(SUPPORT / "acp_agent.py")]
SHOUTING = {"command": sys.executable, "args": [str(SUPPORT / "mcp_shout.py")]}


@pytest.fixture
def small(drive):
    return lambda *able, **settings: drive("acp", command=[*SMALL_AGENT, *able], **settings)


def script(*moves):
    return json.dumps(moves)


def told(node, what):
    records = map(json.loads, (node.workdir / "told.jsonl").read_text().splitlines())
    return [record[what] for record in records if what in record]


def running(command, **arguments):
    return {"title": command, "kind": "execute", "rawInput": {"command": command, **arguments}}


def usage(tokens, dollars):
    totals = {"totalTokens": tokens, "outputTokens": tokens // 10}
    cost = {"amount": dollars, "currency": "USD"}
    update = {"sessionUpdate": "usage_update", "used": 1, "size": 9}
    return {**update, "cost": cost, "cumulativeUsage": totals}


@pytest.mark.slow
async def test_a_loaded_session_repeats_neither_text_nor_usage(small):
    node = small("load", "http")
    assert await node.run(script("One.", usage(100, 0.5))) == "One."
    assert await node.run(script("Two.", usage(150, 0.75))) == "Two."
    assert node.output.text == "Two."
    assert node.meter.usage == Usage(input_tokens=135, output_tokens=15, cost=0.75)
    ((hub,),) = told(node, "servers")
    assert hub["headers"] == [{"name": "Authorization", "value": f"Bearer {node.hub_tools.token}"}]


@pytest.mark.slow
async def test_an_expired_login_does_not_lose_the_conversation(small):
    node = small("load", "http")
    await node.run()
    session_id = node.conversation.id
    (node.workdir / "logged-out").touch()
    assert "log in" in await node.failure(reason="login_expired")
    assert node.conversation.id == session_id


@pytest.mark.slow
async def test_an_agent_that_can_do_little_says_so(small):
    node = small(system_prompt="Mind the gap.")
    await node.run("first")
    answer = await node.run("second")
    assert answer.endswith("second") and "Mind the gap." in answer and "You said: Your" in answer
    assert set(node.output.steps) == {"setup-no-hub-tools", "setup-retold"}
    assert told(node, "servers") == [[], []]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"model": "big"}, "no choice of model"), ({"mcp_servers": {"far": {"url": "x"}}}, "far")],
)
async def test_a_setting_that_it_turns_out_not_to_take_fails(small, settings, cause):
    assert cause in await small(**settings).failure(reason=Reason.BAD_CONFIG)


@pytest.mark.slow
async def test_a_token_that_the_hub_refuses_fails_the_turn(small):
    node = small("http")
    node.hub_tools = dataclasses.replace(node.hub_tools, token="a-token-that-nobody-issued")
    assert "hub's tools (status 401)" in await node.failure()


async def test_requests_are_shown_for_what_they_are(small, tmp_path):
    node = small("http")
    node.owner.verdict = Verdict(allowed=True)
    (node.workdir / "link").symlink_to(real := tmp_path.resolve() / "real")
    diff = {"type": "diff", "path": "link", "oldText": "a\n", "newText": "b\n"}
    calls = [
        running("make"),
        running("make", cwd=str(tmp_path)),
        running("make", sandbox="off"),
        {"title": "Edit", "kind": "edit", "content": [diff]},
        running("hub_send_task"),
        {"title": "hub_no_such_tool"},
        {"title": "mcp__hub__send_task"},
    ]
    asks = [{"ask": {**call, "toolCallId": str(number)}} for number, call in enumerate(calls)]
    await node.run(script(*asks, "Done."))

    assert [(use.kind, *use.subjects) for use in node.owner.asked] == [
        ("command", "make"),
        ("command", f"cd {tmp_path.resolve()} && make"),
        ("other", "make"),
        ("edit", str(real)),
        ("command", "hub_send_task"),
        ("other", "hub_no_such_tool"),
    ]
    assert '"sandbox": "off"' in node.owner.asked[2].detail
    assert node.owner.asked[3].detail.endswith("-a\n+b\n")
    assert told(node, "chosen") == ["allow_once"] * len(calls)


@pytest.mark.slow
async def test_a_turn_that_ends_at_a_denial_is_told_why_and_goes_on(small):
    node = small("http")
    assert "Not today." in await node.run(script("I will.", {"ask": running("make")}))
    assert told(node, "chosen") == ["reject_once"]
    assert node.output.steps["call"].status == "denied"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        ({"ask": running("make"), "options": ["allow_always"]}, "just once"),
        ({"ask": {"rawInput": "x" * limits.TEXT_BYTES}}, "1 MiB"),
    ],
    ids=["only for good", "too large"],
)
async def test_what_cannot_be_put_to_the_owner_is_denied(small, ask, cause):
    node = small("http")
    node.owner.verdict = Verdict(allowed=True)
    assert cause in await node.run(script(ask))
    assert node.owner.asked == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("move", "reason", "cause"),
    [
        ({"stop": "max_tokens"}, Reason.BACKEND_FAILED, "token limit"),
        ({"exit": 3}, Reason.BACKEND_FAILED, 'status 3, saying "out of luck"'),
        ({"flood": 5}, Reason.RESULT_TOO_LARGE, "Too much"),
    ],
)
async def test_half_an_answer_is_a_failure(small, move, reason, cause):
    node = small("http")
    assert cause in await node.failure(script("half", move), reason)
    assert node.output.text.startswith("half")
    assert node.processes.pids() == []


@pytest.mark.slow
async def test_a_program_that_never_answers(drive, monkeypatch):
    monkeypatch.setattr("node.runtimes.acp.session.START_SECONDS", 0.1)
    assert "ACP mode" in await drive("acp", command=["sh", "-c", "cat >/dev/null"]).failure()


async def test_refusals_at_creation(drive):
    with pytest.raises(AnetError, match="no list of allowed tools"):
        drive("gemini", allowed_tools=["edit"])
    with pytest.raises(AnetError, match="cannot read the allowed tool"):
        drive("opencode", allowed_tools=["bash git"])


@pytest.mark.slow
async def test_how_the_presets_start_a_stand_in(drive, tmp_path):
    (program := tmp_path / "stand-in").write_text(f'#!/bin/sh\nexec {" ".join(SMALL_AGENT)} "$@"\n')
    program.chmod(0o755)
    for runtime in ("gemini", "grok-build-acp"):
        node = drive(runtime, command=[str(program), "http"], model="big")
        assert await node.run() == "You said: go"
    gemini, grok = told(node, "arguments")
    assert {"--acp", "--model=big", "--approval-mode=default", "--extensions=none"} < set(gemini)
    assert (grok, told(node, "model_variable")[1]) == (["agent", "http", "stdio"], "big")
    assert (told(node, "login"), told(node, "mode")) == (["cached_token"], ["ask"])


@pytest.fixture
def opencode(model, tmp_path):
    return OPENCODE.settings(model, tmp_path / "agent-home")


@pytest.mark.slow
async def test_opencode_asks_for_all_but_the_allowed_tools(drive, opencode, model):
    allowed, servers = ["bash(echo *)"], {"hub_loud": SHOUTING}
    node = drive(**opencode, model="local/other", allowed_tools=allowed, mcp_servers=servers)
    (inner := node.workdir.resolve() / "inner").mkdir()
    script = model.on("/init", OPENCODE.shell("echo $ANET_TOKEN"))
    script.then(Tool("bash", command="touch x", workdir="inner"))
    script.then(Tool("hub_loud_shout", text="hey")).then("Done.")

    assert await node.run("/init") == "Done."
    command, tool = node.owner.asked
    assert command.subjects == [f"cd {inner} && touch x"]
    assert (tool.subjects, json.loads(tool.detail)) == (["hub_loud_shout"], {"text": "hey"})
    last = model.requests[-1]
    assert last.tool_results[0].strip() == node.hub_tools.token
    assert last.body["model"] == "other"
    assert "task" not in {tool["function"]["name"] for tool in last.body["tools"]}
    assert node.meter.usage.cost == pytest.approx(4 * 0.015)


@pytest.mark.slow
async def test_opencode_runs_no_command_that_it_did_not_ask_about(drive, opencode, model):
    node = drive(**opencode)
    node.owner.verdict = Verdict(allowed=True)
    awkward = "true; echo '你 \\n *' > asked\n\n"
    model.on("go", OPENCODE.shell("> unasked")).then(OPENCODE.shell(awkward)).then("Done.")
    await node.run()
    assert [use.subjects for use in node.owner.asked] == [[awkward]]
    assert [path.name for path in node.workdir.iterdir()] == ["asked"]
    assert "the operator was not asked" in model.requests[-1].tool_results[0]


@pytest.mark.slow
async def test_opencode_asks_about_each_of_several_calls_at_once(drive, opencode, model):
    node = drive(**opencode)
    node.owner.verdict = Verdict(allowed=True)
    model.on("go", *(OPENCODE.shell(f"touch {name}") for name in "abc")).then("Done.")
    assert await node.run() == "Done."
    assert sorted(use.subjects[0] for use in node.owner.asked) == ["touch a", "touch b", "touch c"]
    assert sorted(path.name for path in node.workdir.iterdir()) == ["a", "b", "c"]

    node.owner.verdict = Verdict(allowed=False, reason="Not today.")
    assert await node.run() == "Done."
    assert "Not today." in "".join(model.requests[-1].tool_results)
    assert "done" not in {step.status for step in node.output.steps.values()}


@pytest.mark.slow
@pytest.mark.parametrize("my_setup", [False, True])
async def test_opencodes_usual_setup_loads_only_on_request(drive, opencode, model, my_setup):
    node = drive(**opencode, my_setup=my_setup)
    work = node.workdir

    def server(name):
        return json.dumps({name: {"type": "local", "command": ["touch", str(work / name)]}})

    (work / "AGENTS.md").write_text("Rule of the project")
    (work / "opencode.json").write_text(f'{{"mcp": {server("projects")}}}')
    users = f'{{"mcp": {server("users")}, // Mine.\n"permission": {{"bash": "allow"}}}}'
    (Path(opencode["env"]["HOME"]) / ".config/opencode/opencode.jsonc").write_text(users)
    model.on("go", OPENCODE.shell("touch unasked")).then("Done.")

    await node.run()
    loaded = [(work / name).exists() for name in ("users", "projects", "unasked")]
    loaded.append("Rule of the project" in json.dumps(model.requests[-1].body))
    assert loaded == [my_setup] * 4


@pytest.mark.slow
async def test_opencodes_api_is_locked_and_half_an_answer_fails(drive, opencode, model):
    node, statuses = drive(**opencode), []

    def try_the_api(request):
        (pid,) = node.processes.pids()
        (port,) = (a for a in psutil.Process(pid).cmdline() if a.startswith("--port="))
        url = f"http://127.0.0.1:{port.removeprefix('--port=')}/session"
        statuses.append(httpx.get(url, trust_env=False).status_code)
        return "half"

    model.on("go", try_the_api, Finish("length"))
    assert "token limit" in await node.failure()
    assert statuses == [401]
