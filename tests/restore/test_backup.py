import asyncio
import contextlib
import json
import sqlite3
import zipfile
from pathlib import Path

import pytest

from anet_tui.backup.archive import Archive
from anet_tui.backup.create import back_up
from channels.telegram import bot
from hub.protocol.schedules import NewSchedule
from hub.protocol.tasks.models import TaskFilter
from node.home import Home
from node.identity.chain import ChainQuery
from tests.restore.helpers import contents, restored, running
from tests.support.agents import GATED, answer, ended, release, runs, started
from tests.support.chats import paired_phone
from tests.support.command import Anet
from tests.support.hub import refused, send
from tests.support.telegram import BotApi
from tests.support.waiting import eventually


def test_a_running_home_comes_back_whole_in_another_place(anet, tmp_path):
    anet.up()
    anet.cwd = tmp_path  # It contains the home, so the node gets a folder inside that.
    anet("node", "create", "upper", "--runtime", "command", "--", "tr", "a-z", "A-Z")
    anet("gateway", "start", "--port", 0)
    guest = anet.json("auth", "-n", "ada")
    anet("credit", "grant", "upper", 7, "--yes", env=anet.as_operator)
    task = anet.json("send", "upper", "before", "--wait", "--message-id", "m1")
    file = tmp_path / "copy.zip"
    assert anet("backup", file) == f"{file}\n"
    assert file.stat().st_mode & 0o777 == 0o600
    assert "exists" in anet.refusal("backup", file)
    assert "no folder" in anet.refusal("backup", f"{tmp_path}/unmounted/")
    assert "lost with it" in anet.refusal("backup", anet.home.path)
    assert "anet down" in anet.refusal("restore", file, "--yes")
    anet("down")
    anet.home.path.rename(tmp_path / "lost")

    other = Anet(Home(tmp_path / "other"), anet.cwd)
    other("restore", file)
    assert not [p for p in other.home.path.rglob("*") if p.stat().st_mode & 0o077]
    try:
        other.up()
        assert other.json("task", "get", task["id"]) == task
        assert other.json("send", "upper", "before", "--message-id", "m1")["id"] == task["id"]
        assert other("send", "upper", "after", "--wait") == "AFTER"
        assert other.json("--id", "upper", "balance")["balance"] == 7
        assert guest["id"] in other("auths", "--json")
        other("--id", "upper", "audit", "--export", tmp_path / "chain")
        other("verify", "--chain", tmp_path / "chain")
    finally:
        other("down")

    before = contents(other.home.path)
    assert "tty_required" in other.refusal("restore", file)
    assert contents(other.home.path) == before
    assert "What it held before" in other.run("restore", file, "--yes").err
    (kept,) = other.home.path.glob("replaced-*/server/hub.db")
    assert kept.read_bytes() == before[other.home.server / "hub.db"]


async def test_no_attempt_starts_again_after_a_restore(client, home, project, tmp_path):
    await client.create_node(alias="gated", runtime="command", command=GATED, cwd=project)
    first, second = await started(client, "gated"), await send(client.hub, "gated")
    await asyncio.to_thread(back_up, home, tmp_path / "copy", with_hub=True)
    for task in (first, second):
        await eventually(lambda: release(project))
        assert (await ended(client, task)).state == "completed"

    done = await asyncio.to_thread(restored, tmp_path / "copy", tmp_path / "again")
    assert done.findings.interrupted == 1
    async with running(tmp_path / "again") as again:
        for task in (first, second):
            assert (await ended(again, task)).reason == "interrupted"
        assert len(runs(project)) == 2
        chain = await again.daemon.chain_entries("gated", ChainQuery())
        assert "anet.evidence.restored" in [entry.event_type for entry in chain]


async def test_a_home_that_has_not_run_since_keeps_its_queue(home, project, tmp_path):
    async with running(home.path) as client:
        await client.create_node(alias="echo", runtime="echo", cwd=project)
        await client.hub.pause("echo")
        task = await send(client.hub, "echo", "waiting")
    back_up(home, tmp_path / "copy", with_hub=True)
    await asyncio.to_thread(restored, tmp_path / "copy", tmp_path / "moved", True)
    async with running(tmp_path / "moved") as client:
        await client.hub.resume("echo")
        assert (await ended(client, task)).result == "waiting"


@pytest.mark.parametrize(("unused_since", "outcome"), [(False, "skipped"), (True, "sent")])
async def test_a_turn_that_the_original_may_have_taken_is_not_repeated(
    home, project, tmp_path, unused_since, outcome
):
    async with running(home.path) as client:
        await client.create_node(alias="echo", runtime="echo", cwd=project)
        await client.hub.add_schedule(NewSchedule(to="echo", text="deploy", every=86_400))
    with contextlib.closing(sqlite3.connect(home.server / "hub.db")) as db, db:
        db.execute("UPDATE schedules SET next_at = next_at - 86400")  # A day has passed.
    back_up(home, tmp_path / "copy", with_hub=True)
    await asyncio.to_thread(restored, tmp_path / "copy", tmp_path / "again", unused_since)
    async with running(tmp_path / "again") as again:

        async def last_outcome():
            return (await again.hub.schedules())[0].last_outcome

        assert await eventually(last_outcome) == outcome
        assert len((await again.hub.tasks(TaskFilter())).tasks) == (outcome == "sent")


async def test_under_load_each_result_in_the_copy_is_in_its_chain(client, home, project, tmp_path):
    await client.create_node(alias="echo", runtime="echo", cwd=project, concurrency=4)
    told = []

    async def keep_sending():
        while True:
            told.append((await answer(client, "echo")).id)

    senders = asyncio.gather(*(keep_sending() for _ in range(4)))
    await eventually(lambda: len(told) > 10)
    acknowledged = set(told)
    await asyncio.to_thread(back_up, home, tmp_path / "copy", with_hub=True)
    senders.cancel()
    await asyncio.gather(senders, return_exceptions=True)

    await asyncio.to_thread(restored, tmp_path / "copy", tmp_path / "again")
    async with running(tmp_path / "again") as again:
        tasks = (await again.hub.tasks(TaskFilter(limit=500))).tasks
        chain = await again.daemon.chain_entries("echo", ChainQuery(since=0, limit=1000))
    signed = {e.payload["task_id"] for e in chain if e.event_type == "anet.interaction.receipt"}
    assert acknowledged <= {task.id for task in tasks if task.state == "completed"} <= signed


@pytest.fixture
async def telegram(monkeypatch):
    async with BotApi.open(rates=False) as api:
        monkeypatch.setattr(bot, "API_URL", api.url)
        yield api


@pytest.mark.slow
async def test_a_channel_keeps_its_owner(home, project, tmp_path, telegram):
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo", cwd=project)
        phone = await paired_phone(client, telegram)
        await asyncio.to_thread(back_up, home, tmp_path / "copy", with_hub=True)
    await asyncio.to_thread(restored, tmp_path / "copy", tmp_path / "again")
    async with running(tmp_path / "again"):
        phone.say("still mine")
        await phone.sees("still mine")


@pytest.mark.slow
def test_a_hub_on_postgresql_is_left_to_pg_dump(anet, database_url, tmp_path):
    anet("up", "--port", 0, env={"ANET_DATABASE_URL": database_url})
    done = anet.run("backup", tmp_path)
    assert "pg_dump" in done.err
    with Archive.open(Path(done.out.strip())) as archive:
        assert archive.manifest.hub == "elsewhere" and "config.json" in archive.manifest.files


async def test_the_queue_in_a_file_that_is_no_longer_used_is_not_reported(home, project, tmp_path):
    """As `anet hub migrate` leaves one."""
    async with running(home.path) as client:
        await client.create_node(alias="echo", runtime="echo", cwd=project)
        await client.hub.pause("echo")
        await send(client.hub, "echo")
    back_up(home, tmp_path / "copy", with_hub=False)
    done = await asyncio.to_thread(restored, tmp_path / "copy", tmp_path / "again")
    assert done.findings.interrupted == 0


def _rewritten(file, change):
    """With sound checksums, and a manifest that agrees."""
    with zipfile.ZipFile(file) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    manifest = json.loads(members.pop("anet-backup.json"))
    change(members, manifest)
    manifest["files"] = {name: len(data) for name, data in members.items()}
    with zipfile.ZipFile(file, "w") as packed:
        for name, data in (members | {"anet-backup.json": json.dumps(manifest)}).items():
            packed.writestr(name, data)


def _flipped(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 3] ^= 0xFF
    file.write_bytes(data)


def _foreign(file):
    with zipfile.ZipFile(file, "w") as packed:
        packed.writestr("config.json", "{}")


def _newer_journal(members, manifest):
    journal = members["nodes/echo/journal.db"]
    members["nodes/echo/journal.db"] = journal[:60] + (99).to_bytes(4) + journal[64:]


HARMS = {
    "is damaged": _flipped,
    "or is not a backup": lambda file: file.write_bytes(file.read_bytes()[:-100]),
    "is not a backup": _foreign,
    "cannot be read": lambda file: file.unlink(),
    "altered": lambda file: _rewritten(file, lambda files, _: files.update({"../out": b"x"})),
    "upgrade anet": lambda file: _rewritten(file, lambda _, manifest: manifest.update(format=2)),
    "backup's server/hub.db is damaged": lambda file: _rewritten(
        file, lambda files, _: files.update({"server/hub.db": b"rubbish" * 1000})
    ),
    "newer anet": lambda file: _rewritten(file, _newer_journal),
}


async def test_a_damaged_or_foreign_archive_changes_nothing(home, project, tmp_path):
    async with running(home.path) as client:
        await client.create_node(alias="echo", runtime="echo", cwd=project)
    file = tmp_path / "copy"
    back_up(home, file, with_hub=True)
    sound, before = file.read_bytes(), contents(home.path)
    for saying, harm in HARMS.items():
        file.write_bytes(sound)
        harm(file)
        with pytest.raises(Exception, match=saying) as caught:
            await asyncio.to_thread(restored, file, home.path)
        assert caught.value.reason in ("invalid_input", "storage_failed")
        assert contents(home.path) == before


async def test_a_damaged_database_is_not_passed_off_as_a_backup(home, project, tmp_path):
    async with running(home.path):
        pass
    with contextlib.closing(sqlite3.connect(home.server / "hub.db")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'users'").fetchone()
    with (home.server / "hub.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    (folder := tmp_path / "backups").mkdir()
    with refused("storage_failed", "is damaged"):
        back_up(home, folder / "copy", with_hub=True)
    assert not list(folder.iterdir())
