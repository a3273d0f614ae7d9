"""A hub that goes away under nodes on another machine."""

import pytest

from hub.client.http_link import HttpLink
from hub.protocol.errors import AnetError, Reason
from tests.support.agents import GATED, answer, ended, release, runs, started
from tests.support.hub import send
from tests.support.waiting import eventually


@pytest.mark.slow
async def test_five_nodes_return_unaided_after_a_hub_restart(machines):
    hub, worker = machines
    for alias in "abcde":
        await worker.client.create_node(alias=alias, runtime="echo")
    await hub.stop()
    await hub.start()
    assert [(await answer(hub.client, alias)).result for alias in "abcde"] == ["work"] * 5


async def test_a_result_outlasts_the_hub_and_its_own_daemon_and_lands_once(machines, project):
    hub, worker = machines
    await worker.client.create_node(alias="agent", runtime="command", command=GATED)
    task = await started(hub.client, "agent")
    await hub.stop()
    await eventually(lambda: release(project))
    await eventually(lambda: worker.daemon.fleet.find("agent").node.worker.running == 0)
    assert (await worker.client.daemon.status())["nodes"][0]["status"] == "offline"
    await worker.stop()
    await hub.start()
    assert (await hub.client.hub.task(task.id)).node_unreachable
    await worker.start()
    done = await ended(hub.client, task)
    assert (done.result, len(done.timeline), len(runs(project))) == ("started work", 4, 1)


@pytest.mark.parametrize("call", ["start", "finish"])
async def test_a_lost_reply_from_the_hub_costs_nothing(machines, project, monkeypatch, call):
    hub, worker = machines
    real, lost = getattr(HttpLink, call), []

    async def lose_first_reply(link, argument):
        await real(link, argument)
        if not lost:
            lost.append(argument)
            raise AnetError(Reason.HUB_UNREACHABLE, "The reply was lost.")

    monkeypatch.setattr(HttpLink, call, lose_first_reply)
    await worker.client.create_node(alias="a", runtime="command", command=["tee", "-a", "seen"])
    results = [(await answer(hub.client, "a", text)).result for text in ("1", "2")]
    assert (results, (project / "seen").read_text(), len(lost)) == (["1", "2"], "12", 1)


async def test_a_stopped_node_stays_stopped_across_restarts_with_its_queue(machines):
    hub, worker = machines
    await worker.client.create_node(alias="a", runtime="echo")
    await hub.client.control_node("a", "stop")
    task = await send(hub.client.hub, "a")
    await worker.stop()
    await worker.start()
    assert (await hub.client.hub.node("a")).status == "stopped"
    assert "Stopped" in await hub.client.node_logs("a")
    await hub.client.control_node("a", "start")
    assert (await ended(hub.client, task)).state == "completed"


async def test_a_damaged_node_keeps_no_other_from_starting(machines):
    _, worker = machines
    for alias in ("damaged", "well"):
        await worker.client.create_node(alias=alias, runtime="echo")
    await worker.stop()
    (worker.home.nodes / "damaged" / "journal.db").write_bytes(b"garbage" * 1000)
    await worker.start()
    damaged, well = (await worker.client.daemon.status())["nodes"]
    assert (damaged["status"], well["status"]) == ("error", "idle")
    assert "journal.db" in damaged["detail"]
    await worker.client.delete_node("damaged")
    assert [node.alias for node in await worker.client.hub.nodes()] == ["well"]


async def test_a_daemon_knows_what_depends_on_it(machines):
    hub, worker = machines
    assert await hub.client.daemon.dependents() == []
    await worker.client.create_node(alias="far", runtime="echo")
    await hub.client.create_node(alias="near", runtime="command", command=GATED)
    await started(hub.client, "near")
    await send(hub.client.hub, "near")
    expected = ["1 running task", "1 queued task", "1 remote node"]
    assert await hub.client.daemon.dependents() == expected
