"""Renaming a node on another machine, with a crash at each point."""

from node.config.folder import NodeFolder
from tests.support.agents import GATED, answer, ended, release, runs, started
from tests.support.hub import refused, send
from tests.support.waiting import eventually


def folders(machine):
    return [folder.alias for folder in NodeFolder.all_in(machine.home)]


async def aliases(machine):
    return [node.alias for node in await machine.client.hub.nodes()]


async def test_a_running_node_keeps_its_run_its_queue_and_its_history(machines, project):
    hub, worker = machines
    node = await worker.client.create_node(alias="old", runtime="command", command=GATED)
    first, second = await started(hub.client, "old", "1"), await send(hub.client.hub, "old", "2")
    await hub.client.rename_node("old", "new")
    await eventually(lambda: folders(worker) == ["new"])
    for number, task in enumerate((first, second), 1):
        await eventually(lambda: release(project))
        done = await ended(hub.client, task)
        assert (done.result, done.node, done.attempt) == (f"started {number}", "new", 1)
    assert (await aliases(hub), len(runs(project))) == (["new"], 2)
    assert (await hub.client.hub.node("old")).aid == node.aid
    assert "Renamed to new" in await hub.client.node_logs("new")


async def test_a_crash_between_the_phases_leaves_the_old_name_whole(machines):
    hub, worker = machines
    node = await worker.client.create_node(alias="old", runtime="echo")
    names = {"network_id": node.network_id, "old_alias": "old", "new_alias": "new"}
    await hub.client.hub.connection.request("POST", "/api/node-rename/prepare", names)
    await hub.stop()
    await hub.start()
    assert (await answer(hub.client, "old")).result == "work"
    assert await aliases(hub) == folders(worker) == ["old"]
    await hub.client.rename_node("old", "new")
    await eventually(lambda: folders(worker) == ["new"])


async def test_a_daemon_that_missed_the_commit_catches_up(machines):
    hub, worker = machines
    for alias in ("old", "other"):
        await worker.client.create_node(alias=alias, runtime="echo")
    await worker.stop()
    task = await send(hub.client.hub, "old")
    with refused("alias_taken"):
        await hub.client.rename_node("old", "OTHER")
    await hub.client.rename_node("old", "new")
    await worker.start()
    assert (await ended(hub.client, task)).result == "work"
    await eventually(lambda: folders(worker) == ["new", "other"])
    assert await aliases(hub) == ["new", "other"]
