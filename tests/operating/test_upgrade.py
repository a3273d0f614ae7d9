"""A home in the first format opens whole, and a damaged or newer one is left alone."""

import contextlib
import hashlib
import sqlite3

import pytest

from anet_tui.client import Client
from anet_tui.daemon.daemon import Daemon
from hub.protocol.messages import MessageFilter, NewMessage
from hub.protocol.search import SearchQuery
from hub.sqlite.migrations import load_migrations
from node.trust.chain import ChainQuery
from tests.support.agents import answer, ended
from tests.support.hub import refused, send
from tests.support.market import funds, grant

FIRST_FORMATS = {"hub.store": "a8067388803bfb3f", "node": "eb8303b697c3a83a"}
_BY_TRIGGERS = ("task_counts", "balances")


@contextlib.asynccontextmanager
async def running(home):
    async with Daemon.open(home, port=0), Client.open(home) as client:
        yield client


def in_first_format(path, package):
    """The same rows, in a new file that has only ever had the first schema."""
    script = load_migrations(package)[0]
    assert hashlib.sha256(script.encode()).hexdigest()[:16] == FIRST_FORMATS[package]
    source = path.rename(path.with_name("source"))
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = WAL; {script}; PRAGMA user_version = 1")
        db.execute("ATTACH ? AS source", [str(source)])
        for table in rows_of(db).keys() - _BY_TRIGGERS:
            names = ", ".join(row[1] for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.execute(f"DELETE FROM main.{table}")
            db.execute(f"INSERT INTO main.{table} SELECT {names} FROM source.{table}")
        source.unlink()
        return rows_of(db)


def rows_of(db):
    tables = "SELECT name FROM main.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    names = [name for (name,) in db.execute(tables)]
    return {name: db.execute(f"SELECT * FROM main.{name}").fetchall() for name in names}


async def test_a_home_in_the_first_format_is_copied_and_opens_whole(home, project):
    async with running(home) as client:
        await client.create_node(alias="echo", runtime="echo", cwd=project)
        await grant(client.hub, "echo", 5)
        file = await client.hub.attach("notes.txt", b"notes")
        done = await answer(client, "echo", "an early walrus", files=[file], message_id="m1")
        await client.hub.send_message(NewMessage(to="echo", text="hello"))
        await client.hub.pause("echo")
        queued = await send(client.hub, "echo", "later")
        chain = await client.daemon.chain_entries("echo", ChainQuery())
    rows = in_first_format(home.server / "hub.db", "hub.store")
    assert in_first_format(home.nodes / "echo" / "journal.db", "node")["evidence"]

    async with running(home) as client:
        assert await client.hub.task(done.id) == done
        assert await client.hub.connection.download(done.id, file.cid) == b"notes"
        assert (await ended(client, queued)).result == "later"
        assert await funds(client.hub, "echo") == (5, 0)
        assert [m.title for m in (await client.hub.messages(MessageFilter())).messages] == ["hello"]
        assert [h.id for h in (await client.hub.search(SearchQuery(words="walrus"))).hits] == [
            done.id
        ]
        assert (await client.daemon.chain_entries("echo", ChainQuery()))[: len(chain)] == chain
        repeated = await send(client.hub, "echo", "an early walrus", files=[file], message_id="m1")
        assert repeated.id == done.id

    copy = home.server / "hub.db.v1"
    assert copy.stat().st_mode & 0o777 == 0o600
    with contextlib.closing(sqlite3.connect(copy)) as db:
        assert rows_of(db) == rows and db.execute("PRAGMA user_version").fetchone() == (1,)
    with contextlib.closing(sqlite3.connect(home.server / "hub.db")) as db:
        assert db.execute("PRAGMA auto_vacuum").fetchone() == (2,)  # Pruning can shrink it.


HARMS = {
    "newer anet": lambda data: data[:60] + (99).to_bytes(4) + data[64:],
    "damaged": lambda data: data[:-4096] + b"\xff" * 4096,
    "malformed": lambda data: data[: len(data) // 2],
    "not a database": lambda data: b"\0" * 100 + data[100:],
}


@pytest.mark.parametrize("saying", HARMS)
async def test_a_bad_journal_stops_its_node_and_a_bad_hub_the_daemon(home, project, saying):
    async with running(home) as client:
        for alias in ("harmed", "well"):
            await client.create_node(alias=alias, runtime="echo", cwd=project)

    def harm(path):
        path.write_bytes(harmed := HARMS[saying](path.read_bytes()))
        return lambda: path.read_bytes() == harmed

    untouched = harm(home.nodes / "harmed" / "journal.db")
    async with running(home) as client:
        harmed, _ = (await client.daemon.status())["nodes"]
        assert saying in harmed["detail"] and "journal.db" in harmed["detail"]
        assert (await answer(client, "well")).state == "completed"
    assert untouched()

    untouched = harm(home.server / "hub.db")
    with refused("storage_failed", saying):
        async with running(home):
            pass
    assert untouched()


@pytest.mark.parametrize("saying", ["empty", "missing"])
def test_a_hub_whose_file_is_lost_is_replaced_only_on_request(anet, tmp_path, saying):
    anet.up()
    anet("node", "create", "echo", "--runtime", "echo")
    (node,) = anet.json("node", "ls")
    anet("down")
    (file := anet.home.server / "hub.db").unlink()
    if saying == "empty":
        file.touch(0o600)
    assert f"hub.db is {saying}" in anet.refusal("up")
    assert f"hub.db is {saying}" in anet.refusal("backup", tmp_path)
    assert f"hub.db is {saying}" in anet.run("doctor").out

    anet("up", "--switch")
    assert anet.json("send", "echo", "anew", "--wait")["node_aid"] == node["aid"]


def test_the_doctor_finds_a_damaged_hub_and_leaves_it_untouched(anet):
    anet.up()
    anet("down")
    assert "damaged" not in anet.run("doctor").out
    file = anet.home.server / "hub.db"
    file.write_bytes(cut := file.read_bytes()[:20_000])
    assert "is damaged" in anet.run("doctor").out and file.read_bytes() == cut
