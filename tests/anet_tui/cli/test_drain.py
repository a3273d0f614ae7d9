"""`anet down --drain` and `anet restart`."""

import signal

import pytest

from anet_tui.client.client import Client
from tests.support.agents import GATED, ended, release, runs
from tests.support.hub import send
from tests.support.waiting import until


@pytest.fixture
def busy(anet, project):
    """The id of a task that runs until it is released."""
    anet.up()
    anet("node", "create", "agent", "--runtime", "command", "--", *GATED)
    task = anet("send", "agent", "the end").strip()
    until(lambda: runs(project))
    return task


def draining(anet, *command):
    process = anet.start(*command, "--drain")
    assert "Taking no new work" in process.stderr.readline()
    return process


@pytest.mark.slow
async def test_a_drain_under_load_interrupts_nothing_and_runs_each_task_once(anet, project):
    anet.up()
    script = 'read n; echo "$n" >> ran; [ -e fast ] || sleep 0.4; printf "$n"'
    async with Client.open(anet.home) as client:
        for n in range(4):
            settings = {"command": ["sh", "-c", script], "concurrency": 2}
            await client.create_node(alias=f"n{n}", runtime="command", **settings)
        await client.hub.pause(None)
        tasks = [await send(client.hub, f"n{n % 4}", f"{n}\n") for n in range(240)]
        await client.hub.resume(None)
        said = anet.run("down", "--drain").err
        assert "waiting for" in said and said.endswith("anet is down.\n")
        assert 0 < len((project / "ran").read_text().split()) < len(tasks)
        (project / "fast").touch()
        anet.up()
        await client.reconnect()
        done = [await ended(client, task) for task in tasks]
    assert [(task.result, task.attempt) for task in done] == [(str(n), 1) for n in range(240)]
    assert sorted(map(int, (project / "ran").read_text().split())) == list(range(240))


def test_a_restart_waits_for_the_turn_and_then_takes_up_the_queue(anet, project, busy):
    pid, restart = anet.json("status")["pid"], draining(anet, "restart")
    assert f"1 turn: agent {busy[:8]}" in restart.stderr.readline()
    assert "being drained already" in anet.refusal("down", "--drain")
    queued = anet("send", "agent", "next").strip()
    until(lambda: release(project))
    assert restart.wait(60) == 0 and anet.json("status")["pid"] != pid
    assert anet("task", "get", busy, "--result") == "started the end"
    until(lambda: release(project))
    assert anet("task", "watch", queued) == "started next"


@pytest.mark.slow
def test_a_turn_still_gets_the_parts_that_it_hands_on(anet, project):
    anet.up()
    anet("node", "create", "echo", "--runtime", "echo")
    script = GATED[2].replace("; cat", "; anet send echo part --wait")
    anet("node", "create", "boss", "--runtime", "command", "--", "sh", "-c", script)
    task = anet("send", "boss", "work").strip()
    until(lambda: runs(project))
    restart = draining(anet, "restart")
    unrelated = anet("send", "echo", "not now").strip()
    assert anet.json("task", "get", unrelated)["state"] == "queued"
    until(lambda: release(project))
    assert restart.wait(60) == 0
    assert anet("task", "get", task, "--result") == "started part"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_drain_that_is_ended_leaves_the_daemon_at_work(anet, busy, number):
    anet("node", "create", "echo", "--runtime", "echo")
    down = draining(anet, "down")
    down.send_signal(number)
    assert "Traceback" not in down.communicate(timeout=30)[1]
    assert anet("send", "echo", "still here", "--wait") == "still here"


def test_a_drain_that_runs_out_of_time_interrupts(anet, busy):
    assert anet.run("down", "--timeout", 1).returncode == 2
    assert "Time is up" in anet.run("restart", "--drain", "--timeout", 0).err
    assert anet.json("task", "get", busy)["reason"] == "interrupted"
