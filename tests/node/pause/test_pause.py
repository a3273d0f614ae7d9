"""The brake, on real daemons with real programs as their agents."""

import psutil
import pytest

from hub.protocol.nodes.models import NodeStatus
from node.gateway.settings import NewClient
from tests.support.agents import GATED, ended, git, gone, release, runs, started
from tests.support.hub import send
from tests.support.machines import Machine, second_home
from tests.support.payments import allow, funds, grant, offer, skill_task
from tests.support.waiting import eventually


async def becomes(client, name, status):
    async def has_it():
        return (await client.hub.node(name)).status is status

    await eventually(has_it)


@pytest.fixture
async def far(daemon):
    machine = await Machine(second_home(daemon.home)).start()
    await machine.client.create_node(alias="far", runtime="command", command=GATED)
    yield machine
    await machine.stop()


def frozen(pid):
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED


async def test_a_pause_freezes_a_program_on_another_machine_and_it_goes_on(client, far, project):
    task = await started(client, "far", "the end")
    await client.hub.pause(None)
    await becomes(client, "far", NodeStatus.PAUSED)
    await eventually(lambda: frozen(*runs(project)))
    waiting = await client.hub.task(task.id)
    assert (waiting.state, waiting.node_paused) == ("running", True)
    await client.hub.resume(None)
    await eventually(lambda: release(project))
    done = await ended(client, task)
    assert (done.result, done.attempt, len(runs(project))) == ("started the end", 1, 1)


async def test_a_frozen_run_that_cannot_be_kept_fails_and_the_pause_lasts(client, far, project):
    task = await started(client, "far")
    await client.hub.pause(None)
    await becomes(client, "far", NodeStatus.PAUSED)
    await far.stop()
    await far.start()
    await becomes(client, "far", NodeStatus.PAUSED)
    cut = await client.hub.task(task.id)
    assert (cut.state, cut.reason, cut.partial_output) == ("failed", "interrupted", "started ")
    assert gone(*runs(project))


async def test_a_pause_freezes_detached_children_and_uses_none_of_the_time_out(
    client, project, monkeypatch
):
    script = f"(setsid sh -c 'echo $$ > child; exec sleep 99' >/dev/null 2>&1 &); {GATED[2]}"
    command = ["sh", "-c", script]
    await client.create_node(alias="agent", runtime="command", command=command, turn_timeout=600)
    seconds, readings = [0.0], []
    monkeypatch.setattr("node.worker.run.TICK_SECONDS", 0.01)
    monkeypatch.setattr(
        "node.worker.run.AwakeClock.now", lambda _: readings.append(1) or seconds[0]
    )
    task = await started(client, "agent", "the end")
    child = int(await eventually(lambda: "".join(f.read_text() for f in project.glob("child"))))
    await client.hub.pause("agent")
    await becomes(client, "agent", NodeStatus.PAUSED)
    await eventually(lambda: frozen(child))
    seconds[0], before = 3600, len(readings)
    await eventually(lambda: len(readings) > before + 3)
    await client.hub.resume("agent")
    await eventually(lambda: not frozen(child) and release(project))
    assert (await ended(client, task)).result == "started the end"


async def test_cancelling_a_frozen_run_lets_it_clean_up(client, project):
    command = ["sh", "-c", "trap 'echo tidy > note; exit' TERM; printf started; sleep 99 & wait"]
    await client.create_node(alias="agent", runtime="command", command=command)
    task = await started(client, "agent")
    await client.hub.pause("agent")
    await becomes(client, "agent", NodeStatus.PAUSED)
    await client.hub.cancel(task.id)
    await eventually((project / "note").exists)


@pytest.mark.parametrize("runtime", ["a2a", "agent-url"])
async def test_a_call_to_another_agent_is_not_made_twice(daemon, client, project, runtime):
    await client.create_node(alias="far", runtime="command", command=GATED)
    if runtime == "a2a":
        url, env = f"{daemon.hub.url}/a2a/far", {"A2A_TOKEN": client.hub.connection.token}
    else:
        gateway = client.daemon.gateway
        url = f"agent://127.0.0.1:{(await gateway.start(port=0)).port}/far"
        env = {"AGC_TOKEN": (await gateway.authorize(NewClient(name="near"))).token}
    await client.create_node(alias="near", runtime=runtime, url=url, env=env)
    task = await started(client, "near", "the end")
    await client.hub.pause("near")
    await eventually(lambda: daemon.fleet.running("near").holds.paused)
    await client.hub.resume("near")
    await eventually(lambda: release(project))
    done = await ended(client, task)
    assert (done.result, done.attempt, len(runs(project))) == ("started the end", 1, 1)


async def test_a_machine_that_was_off_comes_back_paused(client, far, project):
    await far.stop()
    await becomes(client, "far", NodeStatus.OFFLINE)
    task = await send(client.hub, "far")
    await client.hub.pause(None)
    await far.start()
    await becomes(client, "far", NodeStatus.PAUSED)
    assert far.daemon.fleet.running("far").holds.paused
    await client.hub.resume("far")
    await eventually(lambda: release(project))
    assert (await ended(client, task)).attempt == 1


async def test_a_run_that_was_out_of_reach_stops_as_its_node_reconnects(
    daemon, client, far, project
):
    await started(client, "far")
    node = await client.hub.node("far")
    daemon.hub.own.bus.hang_up(node.id)
    await client.hub.pause("far")
    await becomes(client, "far", NodeStatus.PAUSED)
    await eventually(lambda: frozen(*runs(project)))


async def test_a_paid_call_is_not_cut_and_the_next_keeps_its_credit_held(client, project):
    seller = await client.create_node(alias="seller", runtime="echo")
    await client.create_node(alias="buyer", runtime="echo")
    script = GATED[2].replace('printf "started "; ', "")
    await offer(client, "seller", command=["sh", "-c", script], price=5)
    await grant(client.hub, "buyer", 10)
    limits = dict.fromkeys(("auto_max", "agent_max", "agent_daily_max", "daily_max"), 10)
    await allow(client, "buyer", [seller.aid], **limits)
    first = await client.daemon.send("buyer", skill_task("seller"))
    await eventually(lambda: runs(project))
    await client.hub.pause("seller")
    await eventually(lambda: release(project))
    assert (await ended(client, first)).pay_state == "released"
    second = await client.daemon.send("buyer", skill_task("seller"))

    async def paid():
        return await funds(client.hub, "buyer") == (0, 5)

    await eventually(paid)
    assert (await client.hub.task(second.id)).node_paused and len(runs(project)) == 1
    await client.hub.resume("seller")
    await eventually(lambda: release(project))
    assert (await ended(client, second)).pay_state == "released"
    assert await funds(client.hub, "seller") == (10, 0)


async def test_the_diff_of_a_continued_task_has_all_of_its_changes(client, project):
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "Begin")
    script = 'echo more >> notes; printf "started "; [ "$(wc -l < notes)" -ge 2 ] || sleep 99'
    command = ["sh", "-c", script]
    await client.create_node(alias="agent", runtime="command", command=command, worktree=True)
    task = await started(client, "agent")
    await client.control_node("agent", "restart")
    await client.hub.continue_task(task.id)
    (project / "changes").write_text((await ended(client, task)).diff.patch)
    git(project, "apply", "changes")
    assert (project / "notes").read_text() == "more\nmore\n"
