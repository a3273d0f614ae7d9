"""Commands that end before their task does, or before they have an answer."""

import asyncio
import json
import signal
from urllib.parse import urlsplit

import pytest

from anet_tui.cli.support.run_async import run_interruptibly
from anet_tui.cli.tasks.wait import explain_standstill
from tests.support.command import BIN
from tests.support.hub import PASSWORD, send
from tests.support.machines import join_words
from tests.support.terminal import CTRL_C, Terminal
from tests.support.waiting import PATIENCE, until

GIVING_UP = ["--wait", "--timeout", 60, "--cancel-on-timeout"]


def only_task(anet, node):
    (task,) = until(lambda: anet.json("task", "ls", "--node", node))
    return task


def test_a_question_that_no_script_can_answer_is_canceled(running):
    running("node", "create", "asker", "--runtime", "manual")
    with running.start("send", "asker", "work", *GIVING_UP) as waiting:
        task = only_task(running, "asker")
        running("task", "reply", task["id"], "Which tone?", "--state", "input-required")
        assert waiting.wait(PATIENCE) == 3
        said = waiting.stderr.read()
    assert "Which tone?" in said and f"{task['id']} is canceled. [input_required]" in said
    assert only_task(running, "asker")["state"] == "canceled"


@pytest.mark.slow
def test_closing_the_terminal_cancels_the_task(running):
    running("node", "create", "tray", "--runtime", "manual")
    command = [BIN / "anet", "send", "tray", "work", *map(str, GIVING_UP)]
    with Terminal(command, running.env, running.cwd) as terminal:
        only_task(running, "tray")
        terminal.close()
        terminal.exit_code()
    assert only_task(running, "tray")["state"] == "canceled"


def test_a_held_task_is_canceled(running, machine):
    member = machine("member")
    code = running.json("network", "invite")["code"]
    options = ["--hub", running.config["hub"], "--username", "sam", "--invite", code]
    member("register", *options, input=PASSWORD)
    held = member.run("send", "echo", "please", *GIVING_UP, "--json")
    assert (held.returncode, json.loads(held.out)["state"]) == (3, "canceled")
    assert "[pending_approval]" in held.err and running.json("inbound", "list") == []


def test_an_error_after_the_send_cancels_the_task(running):
    running("node", "create", "desk", "--runtime", "manual")
    token = running("token", "create", "--send-to", "desk").strip()
    env = {"ANET_HUB": running.config["hub"], "ANET_TOKEN": token}
    first = running("send", "desk", "first", env=env).strip()
    instead = ["send", "desk", "instead", "--continue", first, "--interrupt", *GIVING_UP]
    refused = running.run(*instead, env=env)
    assert refused.returncode == 1 and "only sends" in refused.err
    states = [task["state"] for task in running.json("task", "ls", "--node", "desk")]
    assert states == ["canceled", "queued"]


async def test_a_signal_before_the_hub_has_answered_cancels_the_task(running, machine):
    running("node", "create", "late", "--runtime", "manual")
    port = urlsplit(running.config["hub"]).port
    stored, signalled = asyncio.Event(), asyncio.Event()

    async def copy(reader, writer):
        while data := await reader.read(65_536):
            if b'"queued"' in data and not stored.is_set():
                stored.set()
                await signalled.wait()
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        hub_reader, hub_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, hub_writer), copy(hub_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        ci = machine("ci")
        ci.env |= running.as_operator
        ci.env["ANET_HUB"] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with ci.start("send", "late", "work", *GIVING_UP) as sending:
            await asyncio.wait_for(stored.wait(), PATIENCE)
            sending.send_signal(signal.SIGTERM)
            signalled.set()
            assert await asyncio.to_thread(sending.wait, PATIENCE) == 143
    assert [task["state"] for task in running.json("task", "ls", "--node", "late")] == ["canceled"]


def test_a_signal_in_mid_step_waits_for_the_next_await():
    steps = []

    async def work():
        signal.raise_signal(signal.SIGTERM)
        steps.append("finished")
        await asyncio.Future()

    with pytest.raises(SystemExit) as ended:
        run_interruptibly(work)
    assert (steps, ended.value.code) == (["finished"], 143)


async def test_a_failed_look_at_the_node_does_not_fail_the_send(client):
    await client.create_node(alias="desk", runtime="manual")
    task = await send(client.hub, "desk", "work")
    await explain_standstill(client, task.model_copy(update={"node_id": "n_00000000"}))
    assert (await client.hub.task(task.id)).state == "queued"


def interrupted_at_its_question(anet, *command):
    with Terminal([BIN / "anet", *command], anet.env, anet.cwd) as terminal:
        terminal.see("[y/N]")
        terminal.wait_until_reading()
        terminal.type(CTRL_C)
        assert terminal.exit_code() == 130
        assert b"Abort" not in terminal.output and b"Traceback" not in terminal.output


@pytest.mark.slow
def test_ctrl_c_at_a_question_ends_quietly_and_changes_nothing(running, machine):
    interrupted_at_its_question(running, "node", "rm", "echo")
    assert "echo" in running("node", "ls")
    other = machine("other")  # This command asks outside any event loop.
    other(*join_words(running))
    interrupted_at_its_question(other, "leave")
    assert "echo" in other("node", "ls")
