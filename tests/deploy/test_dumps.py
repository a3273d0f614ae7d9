"""A hub notices by itself that its PostgreSQL database came from a dump."""

import asyncio
import logging
import subprocess

import pytest

from hub.protocol.accounts.models import NewToken
from hub.protocol.errors import AnetError
from hub.protocol.schedules import NewSchedule
from hub.store.engines.database_url import DatabaseUrl
from tests.support.hub import TestHub, send
from tests.support.postgres import Postgres, programs
from tests.support.waiting import eventually, until

pytestmark = pytest.mark.slow


def dump(url, file):
    subprocess.run([programs() / "pg_dump", "--format=custom", f"--file={file}", url], check=True)
    return file


def load(url, file, *more):
    how = ["--no-owner", "--single-transaction", f"--dbname={url}", *more]
    subprocess.run([programs() / "pg_restore", *how, file], check=True)
    return url


def hub_on(url):
    return TestHub.open(DatabaseUrl(url))


async def queued_in(url):
    async with hub_on(url) as hub:
        await hub.node("worker")
        return await send(hub.admin, "worker")


async def test_nothing_in_a_dump_runs_again(postgres, database_url, tmp_path, caplog):
    task = await queued_in(database_url)
    async with hub_on(database_url) as hub:
        await hub.admin.add_schedule(NewSchedule(to="worker", text="deploy", every=86_400))
        token_id, _ = await hub.admin.accounts.create_token(NewToken(name="script"))
    postgres.sql(database_url, "UPDATE schedules SET next_at = next_at - 86400")
    url = load(postgres.new_database(), dump(database_url, tmp_path / "dump"))

    async def start():
        async with hub_on(url) as hub:
            return await hub.admin.task(task.id), (await hub.admin.schedules())[0]

    with caplog.at_level(logging.WARNING):
        for found, schedule in await asyncio.gather(start(), start()):
            assert (found.reason, schedule.last_outcome) == ("interrupted", "skipped")
    assert f"the token {token_id} (script) of admin" in caplog.text

    async with hub_on(url) as hub:
        await hub.admin.retry(task.id)
    assert (await start())[0].state == "queued"


async def test_two_new_servers_that_number_alike_are_told_apart(database_url, tmp_path):
    task = await queued_in(database_url)
    file = dump(database_url, tmp_path / "dump")
    for _ in range(2):
        with Postgres.open(durable=False) as server:
            async with hub_on(url := load(server.new_database(), file)) as hub:
                assert (await hub.admin.task(task.id)).reason == "interrupted"
                await hub.admin.retry(task.id)
            dump(url, file)


async def test_upkeep_and_pg_upgrade_are_no_restore():
    with Postgres.open(durable=False) as old, Postgres.open(durable=False) as new:
        task = await queued_in(url := old.new_database())
        old.sql(url, "VACUUM (FULL, FREEZE)")
        old.stop("immediate")
        old.start()
        async with hub_on(url) as hub:
            assert (await hub.admin.task(task.id)).state == "queued"
        new.upgrade_from(old)
        async with hub_on(new.url(url.rpartition("/")[2])) as hub:
            assert (await hub.admin.task(task.id)).state == "queued"


async def test_a_hub_that_stayed_up_serves_nothing_from_a_dump(postgres, database_url, tmp_path):
    task = await queued_in(database_url)
    async with hub_on(database_url) as hub:
        load(database_url, dump(database_url, tmp_path / "dump"), "--clean")

        async def refusal():
            try:
                await hub.admin.task(task.id)
            except AnetError as error:
                return "restored from a dump" in error.message

        await eventually(refusal)


@pytest.mark.parametrize("copy", ["moved", "restored from files"])
def test_the_operator_can_say_which_it_was(machine, variable, postgres, tmp_path, copy):
    anet, url = machine("hub"), variable["ANET_DATABASE_URL"]
    anet("up", "--port", 0, env=variable)
    anet("node", "create", "echo", "--runtime", "echo")
    anet("node", "stop", "echo")
    task = anet.json("send", "echo", "waiting")
    assert "stop each with `anet down`" in anet.refusal("hub", "restored")
    anet("down")
    if copy == "moved":
        anet.env["ANET_DATABASE_URL"] = empty = postgres.new_database()
        assert "`pg_restore`" in anet.refusal("hub", "restored")
        load(empty, dump(url, tmp_path / "dump"))
        assert "valid" not in anet.run("hub", "restored", "--unused-since").err
    else:
        said = anet.run("hub", "restored").err
        assert "1 waiting task" in said and "the node echo of admin" in said
    anet("up")
    anet("node", "start", "echo")
    ending = "completed" if copy == "moved" else "failed"
    until(lambda: anet.json("task", "get", task["id"])["state"] == ending)
