import asyncio
import sqlite3
import subprocess
import sys

import pytest

from hub.protocol.errors import AnetError
from hub.sqlite.database import Database
from tests.support.hub import refused

FIRST = "CREATE TABLE notes (body TEXT)"


@pytest.fixture
async def db(tmp_path):
    async with Database.open(tmp_path / "db", [FIRST], readers=1) as db:
        yield db


async def note(db, body, fail=False, then=None):
    async with db.write() as tx:
        await tx.insert("notes", {"body": body})
        if then:
            tx.on_commit(then)
        if fail:
            raise ValueError(body)


async def bodies(db):
    return [row["body"] for row in await db.all("SELECT body FROM notes")]


async def test_commits_are_durable_and_the_files_private(db, tmp_path):
    async with db.write() as tx:
        assert await tx.one("PRAGMA synchronous") == {"synchronous": 2}
        assert await tx.one("PRAGMA journal_mode") == {"journal_mode": "wal"}
    assert {file.stat().st_mode & 0o777 for file in tmp_path.glob("db*")} == {0o600}


async def test_writes_that_wait_together_share_a_commit(db, tmp_path):
    log = tmp_path / "db-wal"
    before = log.stat().st_size
    await asyncio.gather(*(note(db, str(n)) for n in range(100)))
    assert len(await bodies(db)) == 100
    assert log.stat().st_size - before < 3 * 4096  # Every commit would add a page.


async def test_a_failing_write_takes_no_neighbour_with_it(db):
    committed = []
    writes = [note(db, b, fail=b == "b", then=lambda b=b: committed.append(b)) for b in "abc"]
    await asyncio.gather(*writes, return_exceptions=True)
    assert await bodies(db) == committed == ["a", "c"]


async def test_a_cancelled_writer_is_still_announced(db):
    committed = asyncio.Event()
    writer = asyncio.create_task(note(db, "a", then=committed.set))
    asyncio.get_running_loop().call_soon(writer.cancel)
    await committed.wait()
    assert writer.cancelled() and await bodies(db) == ["a"]


async def test_on_a_full_disk_exactly_what_was_acknowledged_is_stored(db):
    async with db.write() as tx:
        await tx.execute("PRAGMA max_page_count = 4")
    sent = ["before", "x" * 100_000, "after"]
    answers = await asyncio.gather(*(note(db, body) for body in sent), return_exceptions=True)
    assert isinstance(answers[1], AnetError) and answers[1].reason == "storage_failed"
    assert await bodies(db) == [
        body for body, error in zip(sent, answers, strict=True) if not error
    ]
    await note(db, "later")
    assert (await bodies(db))[-1] == "later"


async def test_a_migration_applies_whole_or_not_at_all(tmp_path):
    path, second = tmp_path / "db", "ALTER TABLE notes ADD COLUMN author TEXT"
    async with Database.open(path, [FIRST], readers=0) as db:
        await note(db, "kept")
    with refused("storage_failed"):
        async with Database.open(path, [FIRST, f"{second}; nonsense"], readers=0):
            pass
    async with Database.open(path, [FIRST, second], readers=0) as db:
        assert await db.all("SELECT * FROM notes") == [{"body": "kept", "author": None}]


@pytest.mark.parametrize("saying", ["newer anet", "not a database"])
async def test_a_newer_or_damaged_file_is_reported_and_left_alone(tmp_path, saying):
    path = tmp_path / "db"
    if saying == "newer anet":
        sqlite3.connect(path).execute("PRAGMA user_version = 9").connection.close()
    else:
        path.write_bytes(b"garbage" * 1000)
    before = path.read_bytes()
    with refused("storage_failed", saying):
        async with Database.open(path, [FIRST], readers=1):
            pass
    assert path.read_bytes() == before


async def test_a_long_read_leaves_the_loop_to_others(db):
    counting = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
                  SELECT count(*) AS count FROM n"""
    long = asyncio.create_task(db.one(counting))
    assert await asyncio.create_task(bodies(db)) == []
    assert not long.done()
    assert await long == {"count": 1_000_000}


async def test_damage_that_appears_later_ends_all_writing(tmp_path):
    path, second = tmp_path / "db", "CREATE TABLE others (body TEXT)"
    async with Database.open(path, [FIRST, second], readers=0):
        pass
    async with Database.open(path, [FIRST, second], readers=1) as db:
        await note(db, "acknowledged")
        # From another process, since closing the file here would drop SQLite's locks on it.
        overwrite = ["dd", "if=/dev/zero", f"of={path}", "bs=4096", "seek=2", "count=1"]
        subprocess.run([*overwrite, "conv=notrunc"], check=True, capture_output=True)
        before = subprocess.check_output(["cat", path])
        with refused("storage_failed", "is damaged"):
            await db.all("SELECT * FROM others")
        with refused("storage_failed", "is damaged"):
            await note(db, "refused")
        assert await bodies(db) == ["acknowledged"]
    assert path.read_bytes() == before


async def test_a_newer_file_keeps_its_write_ahead_log(tmp_path):
    path = tmp_path / "db"
    crash = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); "
        "db.executescript('PRAGMA journal_mode = WAL; PRAGMA user_version = 9'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash, path], check=True)
    files = [path, tmp_path / "db-wal"]
    before = [file.read_bytes() for file in files]
    with refused("storage_failed", "newer anet"):
        async with Database.open(path, [FIRST], readers=1):
            pass
    assert [file.read_bytes() for file in files] == before
