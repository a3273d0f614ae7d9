"""`anet hub migrate`."""

import contextlib
import os
import shutil
import sqlite3
import subprocess

import pytest

from hub.protocol.errors import Reason
from hub.protocol.messages import NewMessage
from hub.protocol.payments.ledger import Grant, LedgerQuery
from hub.protocol.search import SearchQuery
from hub.protocol.tasks.models import TaskFilter
from hub.sqlite.migrations import load_migrations, migrate
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres import copy_from_sqlite
from hub.store.engines.postgres.copy_from_sqlite import copy_hub
from tests.support.docs import example, run_example
from tests.support.hub import TestHub, refused, send
from tests.support.postgres import PASSWORD, programs
from tests.support.waiting import eventually, until

AWKWARD = "zebra \0 \ufdd00 \ufdd01 \\N \t\r\n \\. 日本語"


def quietly(stage, done, total):
    pass


@pytest.fixture
def url(postgres, database_url):
    """As an owner who is no superuser."""
    name = database_url.rpartition("/")[2]
    postgres.sql(database_url, f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    postgres.sql(database_url, f"ALTER DATABASE {name} OWNER TO {name}")
    return DatabaseUrl(database_url.replace("//anet:", f"//{name}:"))


@pytest.fixture
async def source(tmp_path):
    async with TestHub.open(tmp_path) as hub:
        await hub.node("worker")
        await send(hub.admin, "worker")
    return tmp_path / "hub.db"


def edit(file, statement):
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        db.execute(statement)


def tables(postgres, url):
    return postgres.sql(url.whole, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")


async def test_a_copied_hub_goes_on_where_the_original_stopped(tmp_path, url):
    async def seen(admin):
        return (
            await admin.task(task.id),
            (await admin.tasks(TaskFilter())),
            await admin.message(message.id),
            await admin.balance(LedgerQuery(node="worker")),
            await admin.connection.download(task.id, file.cid),
            [(node.id, node.queued) for node in await admin.nodes()],
        )

    async with TestHub.open(tmp_path) as old:
        token, worker = old.admin.connection.token, await old.node("worker")
        async with contextlib.aclosing(old.admin.events(None)) as events:
            event_id = (await anext(events)).id
        file = await old.admin.attach("bytes", bytes(range(256)))
        task = await send(old.admin, "worker", AWKWARD, message_id="first", files=[file])
        await worker.complete(AWKWARD)
        await old.admin.search(SearchQuery(words="zebra"))
        message = await old.admin.send_message(NewMessage(to="worker", text=AWKWARD))
        await old.admin.grant(Grant(node="worker", amount=7, reference="once"))
        queued = await send(old.admin, "worker", "still waiting")
        before = await seen(old.admin)

    stages, original = [], (tmp_path / "hub.db").read_bytes()
    rows = await copy_hub(tmp_path / "hub.db", url, lambda *stage: stages.append(stage))
    assert {("Copying", rows, rows), ("Verifying", rows, rows)} <= set(stages)
    assert (tmp_path / "hub.db").read_bytes() == original

    async with TestHub.open(url) as new:
        admin, worker.link = new.client(token), new.admin.node_link(worker.token)
        assert await seen(admin) == before
        assert before[0].result == AWKWARD
        async with contextlib.aclosing(admin.events(event_id)) as events:
            resumed = [await anext(events) for _ in range(2)]
        assert task.id in [event.task.id for event in resumed if event.task]
        again = await send(admin, "worker", AWKWARD, message_id="first", files=[file])
        assert again.id == task.id
        assert (await worker.complete()).attempt.task_id == queued.id

        # Numbering and triggers carry on.
        newer = await send(admin, "worker", "another zebra")
        await admin.grant(Grant(node="worker", amount=1, reference="twice"))
        assert (await admin.balance(LedgerQuery(node="worker"))).balance == 8
        assert [node.queued for node in await admin.nodes()] == [1]

        async def all_are_found():
            hits = (await admin.search(SearchQuery(words="zebra"))).hits
            return {hit.id for hit in hits} == {task.id, message.id, newer.id}

        await eventually(all_are_found)


@pytest.mark.slow
async def test_numbers_of_pruned_events_are_not_used_again(source, url, postgres):
    edit(source, "UPDATE sqlite_sequence SET seq = 5000 WHERE name = 'events'")
    await copy_hub(source, url, quietly)
    assert postgres.sql(url.whole, "SELECT nextval('events_seq_seq')") == "5001"


@pytest.mark.slow
async def test_a_source_of_an_older_format_is_copied_and_stays_as_it_is(tmp_path, url, postgres):
    with contextlib.closing(sqlite3.connect(file := tmp_path / "hub.db")) as db:
        migrate(db, 0, load_migrations("hub.store.engines.sqlite")[:2])  # As 0.1.0 has it.
        (hub_id,) = db.execute("SELECT id FROM hub").fetchone()
    edit(file, "INSERT INTO users VALUES ('u', 'ada', 'ada', 'hash', NULL, NULL, 1, 0)")
    original = file.read_bytes()
    await copy_hub(file, url, quietly)
    assert postgres.sql(url.whole, "SELECT hub.id, username FROM hub, users") == f"{hub_id}|ada"
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (original, [file])


@pytest.mark.slow
async def test_a_target_that_is_not_empty_is_refused(source, url, postgres):
    postgres.sql(url.whole, "CREATE TABLE theirs (n integer)")
    with refused(Reason.WRONG_STATE, "is not empty"):
        await copy_hub(source, url, quietly)
    assert tables(postgres, url) == "theirs"


@pytest.mark.slow
async def test_a_source_that_is_written_meanwhile_leaves_the_target_empty(source, url, postgres):
    def write(stage, done, total):
        edit(source, f"UPDATE users SET display_name = '{stage} {done}'")

    with refused(Reason.BUSY, "was written to"):
        await copy_hub(source, url, write)
    assert not tables(postgres, url)


@pytest.mark.slow
async def test_a_copy_that_differs_is_undone(source, url, postgres, monkeypatch):
    monkeypatch.setattr(copy_from_sqlite, "escaped", lambda text: text.replace("work", "word"))
    with refused(Reason.STORAGE_FAILED, "differs from the original"):
        await copy_hub(source, url, quietly)
    assert not tables(postgres, url)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "reason", "saying"),
    [
        ("CREATE TABLE notes (text)", Reason.WRONG_STATE, "'notes'"),
        ("UPDATE tasks SET attempt = 'one'", Reason.STORAGE_FAILED, "does not take a row"),
        ("DELETE FROM users", Reason.STORAGE_FAILED, "does not take a row"),
    ],
)
async def test_a_source_edited_by_hand_is_not_copied_in_part(
    source, url, postgres, change, reason, saying
):
    edit(source, change)
    with refused(reason, saying):
        await copy_hub(source, url, quietly)
    assert not tables(postgres, url)


@pytest.mark.slow
def test_the_documented_move_keeps_tokens_and_receipts_and_runs_nothing_twice(machine, variable):
    anet = machine("hub")
    anet.up()
    anet("node", "create", "echo", "--runtime", "echo")
    done = anet.json("send", "echo", "before", "--wait")
    anet("node", "stop", "echo")
    queued = anet("send", "echo", "queued").strip()
    tokens = anet.config["token"], (anet.home.nodes / "echo/token.json").read_text()
    assert "anet down --drain" in anet.refusal("hub", "migrate", env=variable)

    run_example(anet, example("deploy.md", "anet hub migrate").replace("anet up", ""), variable)
    anet("up")
    assert anet.json("status")["database"]["reachable"]
    assert (anet.config["token"], (anet.home.nodes / "echo/token.json").read_text()) == tokens
    assert anet.json("task", "get", done["id"])["receipt_verified"] == "verified"
    anet("node", "start", "echo")
    until(lambda: anet.json("task", "get", queued)["result"] == "queued")

    anet("down")
    assert "already" in anet.refusal("hub", "migrate", env=variable)
    anet("up", "--database", "none", "--switch")
    assert anet.json("task", "get", queued)["reason"] == "interrupted"


@pytest.mark.slow
async def test_the_documented_dump_restores_a_working_hub(tmp_path, postgres, database_url):
    def run(command, url):
        script = example("deploy.md", command).replace(" anet)", f" {url})")
        script = script.replace("--dbname anet", f"--dbname {url}")
        env = {"PATH": f"{programs()}:{os.defpath}"}
        subprocess.run([shutil.which("bash"), "-ec", script], cwd=tmp_path, env=env, check=True)

    async with TestHub.open(DatabaseUrl(database_url)) as old:
        token, _ = old.admin.connection.token, await old.node("worker")
        task = await send(old.admin, "worker", AWKWARD)
        await old.admin.search(SearchQuery(words="zebra"))
        run("pg_dump", database_url)
    run("pg_restore", restored := postgres.new_database())
    async with TestHub.open(DatabaseUrl(restored)) as new:
        admin = new.client(token)
        assert (await admin.task(task.id)).text == AWKWARD
        assert [hit.id for hit in (await admin.search(SearchQuery(words="zebra"))).hits] == [
            task.id
        ]
        assert (await send(admin, "worker")).id != task.id
