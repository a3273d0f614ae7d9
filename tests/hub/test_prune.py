import asyncio
import contextlib
import os

import pytest

from hub.protocol.accounts.models import NewToken
from hub.protocol.limits import MIB
from hub.protocol.messages import MessageFilter
from hub.protocol.prune import PruneOrder, StoredIds
from hub.protocol.search import SearchQuery
from hub.protocol.tasks.models import TaskFilter
from hub.services import prune as pruning
from tests.hub.insides import only_on_sqlite
from tests.support.hub import refused, send
from tests.support.payments import funds, grant

DAY = 86_400


def a_week_passes(database):
    week = 7 * DAY
    database.execute(
        f"""UPDATE tasks SET ended_at = ended_at - {week}, created_at = created_at - {week};
            UPDATE messages SET created_at = created_at - {week};
            UPDATE completions SET completed_at = completed_at - {week};
            UPDATE files SET uploaded_at = uploaded_at - {week}"""
    )


async def prune(client, **options):
    steps = [await client.prune(PruneOrder(older_than=DAY, **options))]
    while cursor := steps[-1].next_cursor:
        steps.append(await client.prune(PruneOrder(older_than=DAY, cursor=cursor, **options)))
    return sum(step.tasks for step in steps), sum(step.files for step in steps)


async def stored(client):
    return {task.id for task in (await client.tasks(TaskFilter(limit=500))).tasks}


async def test_only_trees_that_have_ended_long_ago_go(hub, database):
    admin, node, _ = hub.admin, await hub.node("w"), await hub.node("idle")
    await grant(admin, "w", 9)

    async def done(text, **options):
        task = await send(admin, "w", text, **options)
        await node.complete(f"{text} answered")
        return task.id

    old = await done("walrus one")
    await done("walrus two", parent_id=old)
    open_root = await done("walrus three")
    open_child = (await send(admin, "idle", parent_id=open_root)).id
    late_root = await done("four")
    await admin.search(SearchQuery(words="walrus"))
    a_week_passes(database)
    kept = {open_root, open_child, late_root, await done("five", parent_id=late_root)}
    kept.add(await done("recent"))

    assert await prune(admin, dry_run=True) == (2, 0) and len(await stored(admin)) == 7
    async with contextlib.aclosing(admin.events()) as events:
        hub_id = (await anext(events)).id.partition("-")[0]
        assert await prune(admin) == (2, 0)
        assert (await anext(events)).kind == "reset"
    assert await stored(admin) == kept
    assert [hit.id for hit in (await admin.search(SearchQuery(words="walrus"))).hits] == [open_root]
    assert await funds(admin, "w") == (9, 0)
    for of in ("node_id", "network_id"):
        counted = database.select(f"SELECT {of}, state, count(*) FROM tasks GROUP BY 1, 2")
        assert set(counted) <= set(database.select("SELECT * FROM task_counts"))
    replayed = set()
    async with contextlib.aclosing(admin.events(f"{hub_id}-0")) as events:
        while (event := await anext(events)).kind != "ready":
            replayed |= {event.task.id} if event.task else set()
    assert replayed == kept


async def test_a_message_id_stays_spent_and_a_conversation_its_starters(hub, database):
    node, member = await hub.node("w"), await hub.user("member", "member")
    task = await send(hub.admin, "w", message_id="once", context_id="talk")
    await node.complete()
    a_week_passes(database)
    assert await prune(hub.admin) == (1, 0)
    with refused("message_id_reused", task.id):
        await send(hub.admin, "w", message_id="once", context_id="talk")
    with refused("permission_denied", "not yours"):
        await send(member, "w", context_id="talk")
    assert await stored(hub.admin) == set()
    later = await send(hub.admin, "w", context_id="talk")
    assert len((await hub.admin.task(later.id)).timeline) == 1


async def test_messages_go_too_unless_a_node_has_yet_to_read_them(hub, database, admin, worker):
    asker = await admin.worker("asker")
    for sender, text in ((admin, "one"), (asker, "two")):
        await worker.ok("send_reply", in_reply_to=await sender.send("w", text), text=f"re {text}")
    await worker.ok("report_completion", alias="w", task="by itself", result="done")
    await admin.ok("send_message", alias="w", message="a note")
    await admin.ok("send_message", alias="w", message="a read note")
    (read,) = (m for m in (await hub.admin.messages(MessageFilter())).messages if "read" in m.title)
    await worker.ok("ack_inbox", alias="w", message_id=read.id)
    a_week_passes(database)
    assert (await hub.admin.prune(PruneOrder(older_than=DAY, dry_run=True))).messages == 1
    assert await prune(hub.admin) == (2, 0)
    messages = (await hub.admin.messages(MessageFilter())).messages
    assert {message.title for message in messages} == {"re two", "a note"}
    assert database.select("SELECT count(*) FROM completions") == [(0,)]


async def test_a_file_goes_with_the_last_task_that_has_it(hub, database):
    admin, node = hub.admin, await hub.node("w")
    own, shared = await admin.attach("own", b"1"), await admin.attach("shared", b"2")
    await send(admin, "w", files=[own, shared])
    await node.complete()
    kept = await send(admin, "w", files=[shared])
    a_week_passes(database)
    assert await prune(admin) == (1, 1)
    assert database.select("SELECT cid FROM file_contents") == [(shared.cid,)]
    assert await admin.connection.download(kept.id, shared.cid) == b"2"


async def test_a_machine_learns_what_is_gone_and_what_this_hub_never_had(hub, database):
    admin, node, member = hub.admin, await hub.node("w"), await hub.user("member", "member")
    tasks = {}
    for context in ("over", "resumed"):
        tasks[context] = await send(admin, "w", context, context_id=context)
        await node.complete()
    a_week_passes(database)
    later = await send(admin, "w", context_id="resumed")
    old = {task.id for task in tasks.values()}
    held = StoredIds(
        older_than=DAY,
        node_id=later.node_id,
        task_ids=[*old, later.id, "foreign"],
        context_ids=[*tasks, "foreign"],
    )
    assert (await admin.prune_status(held)).kept_tasks == {*old, later.id}
    foreseen = await admin.prune_status(held.model_copy(update={"dry_run": True}))
    assert not await admin.past_prunes()
    await prune(admin)
    await prune(admin)
    status = await admin.prune_status(held)
    assert status == foreseen
    assert (status.kept_tasks, status.pruned_tasks) == ({later.id}, old)
    assert status.pruned_contexts == {"over"}
    with refused("node_not_found"):
        await member.prune_status(held)

    (past,) = await member.past_prunes()
    assert DAY <= past.older_than < DAY + 600
    _, joined_since = await admin.accounts.create_token(NewToken())
    assert not await hub.client(joined_since).past_prunes()


@only_on_sqlite
async def test_no_byte_of_it_stays_in_the_file(hub, place, database, admin, worker):
    """Rows that grow and interleave move between pages, and leave copies of themselves."""
    await hub.node("idle")
    for number in range(60):
        await send(hub.admin, "idle", f"stays {number} " * 20)
        task = await admin.send("w", f"walrus{number} " * (number + 1))
        await worker.report("working", task=task, output="walrus")
        await worker.ok("send_reply", in_reply_to=task, text="walrus " * 9 * number or "walrus")
    await worker.report("idle")
    while (await hub.admin.search(SearchQuery(words="absent"))).indexing:
        pass
    a_week_passes(database)
    assert await prune(hub.admin) == (60, 0)
    assert not [file.name for file in place.glob("hub.db*") if b"walrus" in file.read_bytes()]


@pytest.mark.slow
@only_on_sqlite
async def test_the_disk_gets_its_space_back_while_the_hub_serves(hub, place, database, monkeypatch):
    monkeypatch.setattr(pruning, "_STEP_SECONDS", 0.001)
    admin, _ = hub.admin, await hub.node("w")
    file = await admin.attach("large", os.urandom(8 * MIB))

    async def canceled():
        text = os.urandom(2_000).hex(" ", 4)
        await admin.cancel((await send(admin, "w", text, files=[file])).id)

    for _ in range(15):
        await asyncio.gather(*(canceled() for _ in range(10)))
    while (await admin.search(SearchQuery(words="absent"))).indexing:
        pass
    a_week_passes(database)
    pruned, sent = asyncio.create_task(prune(admin)), set()
    while not pruned.done():
        sent.add((await send(admin, "w")).id)
    assert pruned.result() == (150, 1) and len(sent) > 3 and await stored(admin) == sent
    assert sum((place / name).stat().st_size for name in ("hub.db", "hub.db-wal")) < 1.5 * MIB
    assert database.select("PRAGMA integrity_check") == [("ok",)]
