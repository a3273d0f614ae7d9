"""`anet status` and `anet doctor` show a hub or a node that cannot work, until it works again."""

import asyncio
import json
import sqlite3

import pytest

from anet_tui.cli.doctor.command import examine
from hub.protocol.errors import AnetError, Reason
from hub.services.tasks.deadlines import Deadlines
from hub.services.tasks.work import NodeWork
from hub.sqlite import disk_reserve
from node.worker.journal import Journal
from node.worker.loop import Worker
from tests.support.agents import answer, ended
from tests.support.hub import refused, send
from tests.support.machines import Machine, second_home
from tests.support.waiting import eventually


@pytest.fixture
async def joined(daemon):
    machine = await Machine(second_home(daemon.home)).start()
    yield machine
    await machine.stop()


async def problems(client):
    return (await client.daemon.status())["problems"]


async def complaints(home):
    """The doctor's, from a thread, since it blocks on the daemon that runs in this loop."""

    async def find():
        return [f"{f.check}: {f.message}" async for f in examine(home, yes=False) if not f.ok]

    return await asyncio.to_thread(asyncio.run, find())


async def test_a_hub_that_refuses_work_as_disk_full_is_shown(anet, client, joined, monkeypatch):
    await client.create_node(alias="echo", runtime="echo")
    with monkeypatch.context() as patch:
        patch.setattr(disk_reserve, "KEPT_BYTES", 2**63)
        with refused("disk_full"):
            await send(client.hub, "echo")
        assert "disk is nearly full" in await asyncio.to_thread(anet, "status")
        doctor = await asyncio.to_thread(anet.run, "doctor", "--json")
        (finding,) = (f for f in json.loads(doctor.out)["findings"] if f["status"] != "ok")
        assert (doctor.returncode, finding["check"]) == (1, "hub")
        assert "anet prune" in finding["message"]
        for asker in (client, joined.client):
            assert [p["reason"] for p in await problems(asker)] == ["disk_full"]
        assert "disk is nearly full" in "".join(await complaints(joined.home))
    assert await problems(client) == await problems(joined.client) == []
    assert await complaints(client.home) == []


async def test_a_hub_whose_writes_fail_is_shown_and_its_path_only_at_home(daemon, client, joined):
    await client.create_node(alias="echo", runtime="echo")
    connection = daemon.hub.own.health._store.events._db._file._writer._connection
    connection.execute("PRAGMA query_only = ON")
    with refused("storage_failed"):
        await send(client.hub, "echo")
    (here,), (there,) = await problems(client), await problems(joined.client)
    assert "hub.db" in here["message"] and "hub.db" not in there["message"]
    assert here["reason"] == there["reason"] == "storage_failed"
    connection.execute("PRAGMA query_only = OFF")
    await answer(client, "echo")
    assert await problems(client) == []


@pytest.mark.slow
async def test_a_hub_on_postgres_whose_writes_fail_is_shown(home, database_url):
    import asyncpg

    machine = await Machine(home, port=0, database=database_url).start()
    admin = await asyncpg.connect(database_url)
    try:
        await machine.client.create_node(alias="echo", runtime="echo")
        await admin.execute(
            """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
               AS $$ BEGIN RAISE disk_full; END $$;
               CREATE TRIGGER no_room BEFORE INSERT ON tasks EXECUTE FUNCTION no_room()"""
        )
        with refused("storage_failed"):
            await send(machine.client.hub, "echo")
        assert [p["reason"] for p in await problems(machine.client)] == ["storage_failed"]
        await admin.execute("DROP TRIGGER no_room ON tasks")
        await answer(machine.client, "echo")
        assert await problems(machine.client) == []
    finally:
        await admin.close()
        await machine.stop()


async def test_a_joined_hub_that_is_out_of_reach_is_shown_even_with_no_nodes(home):
    hub = await Machine(home, port=0).start()
    joined = await Machine(second_home(home)).start()
    await hub.stop()
    try:
        assert [p["reason"] for p in await problems(joined.client)] == ["hub_unreachable"]
        assert len(await complaints(joined.home)) == 1
    finally:
        await joined.stop()


@pytest.mark.slow
async def test_a_job_that_keeps_failing_is_shown_until_it_works(home, monkeypatch, caplog):
    broken = True

    async def expire_unfetched(deadlines):
        if broken:
            raise KeyError("a secret")

    monkeypatch.setattr(Deadlines, "expire_unfetched", expire_unfetched)
    machine = await Machine(home, port=0).start()
    try:
        (problem,) = await eventually(lambda: problems(machine.client))
        assert "expire_unfetched" in problem["message"] and "KeyError" in problem["message"]
        assert "a secret" not in problem["message"] and "Traceback" in caplog.text
        assert await complaints(home) == [f"job: {problem['message']}"]
        assert "keeps failing" in (await machine.client.hub.problem()).message
        broken = False

        async def is_well():
            return not await problems(machine.client)

        await eventually(is_well)
    finally:
        await machine.stop()


async def node_shown_as(client, status):
    """Its detail, once both this machine and the hub say `status`."""

    async def shown():
        (here,), (on_hub,) = (await client.daemon.status())["nodes"], await client.hub.nodes()
        return here["status"] == on_hub.status == status and here

    return (await eventually(shown))["detail"]


@pytest.mark.slow
async def test_a_node_whose_journal_cannot_be_written_is_shown(client, monkeypatch):
    await client.create_node(alias="echo", runtime="echo")

    async def fail(*arguments):
        raise sqlite3.OperationalError("disk I/O error")

    with monkeypatch.context() as patch:
        for writing in ("begin", "record"):
            patch.setattr(Journal, writing, fail)
        task = await send(client.hub, "echo")
        assert "journal.db" in await node_shown_as(client, "error")
        assert "journal.db" in "".join(await complaints(client.home))
    await ended(client, task)
    assert (await answer(client, "echo")).state == "completed"
    await node_shown_as(client, "idle")


@pytest.mark.slow
async def test_a_journal_that_is_removed_while_closed_is_not_made_anew(daemon, client):
    await client.create_node(alias="echo", runtime="echo")
    await answer(client, "echo")
    async with daemon.fleet.running("echo").context.journal.file.set_aside():
        (journal := client.home.nodes / "echo" / "journal.db").unlink()
    task = await send(client.hub, "echo")
    assert "journal.db is missing" in await node_shown_as(client, "error")
    assert not journal.exists()
    await client.control_node("echo", "restart")
    await ended(client, task)
    assert (await answer(client, "echo")).state == "completed"


@pytest.mark.slow
async def test_a_node_that_cannot_report_its_results_is_shown(client, monkeypatch):
    await client.create_node(alias="echo", runtime="echo")

    async def finish(*arguments):
        raise AnetError(Reason.STORAGE_FAILED, "The result does not fit.")

    with monkeypatch.context() as patch:
        patch.setattr(NodeWork, "finish", finish)
        task = await send(client.hub, "echo")
        assert "does not fit" in await node_shown_as(client, "error")
    assert (await ended(client, task)).state == "completed"
    await node_shown_as(client, "idle")


@pytest.mark.slow
async def test_a_node_whose_worker_keeps_crashing_is_shown(client, monkeypatch):
    await client.create_node(alias="echo", runtime="echo")

    async def crash(worker):
        raise KeyError("lost")

    with monkeypatch.context() as patch:
        patch.setattr(Worker, "_fetch", crash)
        task = await send(client.hub, "echo")
        assert "KeyError" in await node_shown_as(client, "error")
    assert (await ended(client, task)).state == "completed"
    await node_shown_as(client, "idle")


def test_the_doctor_finds_an_empty_or_damaged_journal_with_nothing_running(anet):
    anet.up()
    for alias in ("empty", "damaged"):
        anet("node", "create", alias, "--runtime", "echo")
    anet("down")
    (anet.home.nodes / "empty" / "journal.db").write_bytes(b"")
    (anet.home.nodes / "damaged" / "journal.db").write_bytes(b"garbage" * 1000)
    said = anet.run("doctor").out
    assert "journal.db is empty" in said and "journal.db is damaged" in said
