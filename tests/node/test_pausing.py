"""The brake, on real daemons with real programs as their agents."""

import pytest

from hub.protocol.nodes import NodeStatus
from tests.support.agents import GATED, ended, git, gone, release, runs, started
from tests.support.hub import send
from tests.support.machines import Machine, second_home
from tests.support.market import allow, funds, grant, offer, skill_task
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


async def test_a_pause_stops_a_run_on_another_machine_and_outlasts_its_restart(
    client, far, project
):
    task = await started(client, "far", "the end")
    await client.hub.pause(None)
    await becomes(client, "far", NodeStatus.PAUSED)
    assert gone(*runs(project))
    await far.stop()
    await far.start()
    await becomes(client, "far", NodeStatus.PAUSED)
    waiting = await client.hub.task(task.id)
    assert (waiting.state, waiting.reason, waiting.partial_output) == (
        "queued",
        "paused",
        "started ",
    )
    assert len(runs(project)) == 1
    await client.hub.resume(None)
    await eventually(lambda: release(project))
    done = await ended(client, task)
    assert (done.result, done.attempt, len(runs(project))) == ("started the end", 2, 2)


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
    assert gone(*runs(project))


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


async def test_the_diff_of_a_paused_task_has_all_of_its_changes(client, project):
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "Begin")
    script = 'echo more >> notes; printf "started "; [ "$(wc -l < notes)" -ge 2 ] || sleep 99'
    command = ["sh", "-c", script]
    await client.create_node(alias="agent", runtime="command", command=command, worktree=True)
    task = await started(client, "agent")
    await client.hub.pause("agent")
    await becomes(client, "agent", NodeStatus.PAUSED)
    await client.hub.resume("agent")
    (project / "changes").write_text((await ended(client, task)).diff.patch)
    git(project, "apply", "changes")
    assert (project / "notes").read_text() == "more\nmore\n"
