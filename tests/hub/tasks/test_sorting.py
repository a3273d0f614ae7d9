"""Lists that the hub sorts, across all their pages."""

import pytest

from hub.protocol.accounts.audit import AuditQuery
from hub.protocol.messages import MessageFilter, NewMessage
from hub.protocol.tasks.models import TaskFilter
from hub.store import sorted_pages
from tests.support.hub import refused, send

WORDS = ["b10", "Émile", "a: 1", "b9", "C", "b9"]
IN_ORDER = ["a: 1", "b9", "b9", "b10", "C", "Émile"]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(sorted_pages, "CHUNK", 4)


@pytest.fixture
async def node(hub):
    return await hub.node("w")


async def paged(ask, query, field, **wanted):
    rows, cursor = [], None
    while True:
        page = await ask(query(limit=2, cursor=cursor, **wanted))
        rows += getattr(page, field)
        if not (cursor := page.next_cursor):
            return rows


async def titles(client, **wanted):
    return [task.title for task in await paged(client.tasks, TaskFilter, "tasks", **wanted)]


async def test_every_column_of_tasks_pages_through_each_task_once(hub, node):
    ids = [(await send(hub.admin, "w", word)).id for word in WORDS]
    await hub.admin.cancel(ids[3])
    assert await titles(hub.admin, sort="text") == IN_ORDER
    assert await titles(hub.admin, sort="text", reverse=True) == IN_ORDER[::-1]
    assert await titles(hub.admin, reverse=True) == WORDS
    assert await titles(hub.admin, sort="text", search="b") == IN_ORDER[1:4]
    for sort in ("state", "node", "sender", "time", "cost", "age"):
        for reverse in (False, True):
            tasks = await paged(hub.admin.tasks, TaskFilter, "tasks", sort=sort, reverse=reverse)
            assert sorted(task.id for task in tasks) == sorted(ids), sort
            assert sort != "state" or tasks[-1 if reverse else 0].id == ids[3]


async def test_a_task_that_arrives_between_pages_shifts_none(hub, node):
    for word in WORDS:
        await send(hub.admin, "w", word)
    first = await hub.admin.tasks(TaskFilter(sort="text", limit=2))
    await send(hub.admin, "w", "a")
    rest = await hub.admin.tasks(TaskFilter(sort="text", cursor=first.next_cursor))
    assert [task.title for task in first.tasks + rest.tasks] == IN_ORDER
    with refused("invalid_input"):
        await hub.admin.tasks(TaskFilter(sort="text", cursor="7"))


async def test_time_and_cost_cover_the_branches_unless_filtered(hub, node, database):
    await hub.node("helper")
    top = await send(hub.admin, "w", "job top")
    await node.take()
    await send(hub.client(node.token), "helper", "job part", parent_id=top.id)
    await send(hub.admin, "w", "job alone")
    for title, cost, began, ended in (("top", 1, 1, 2), ("part", 3, 2, 9), ("alone", 2, 3, 7)):
        database.execute(
            f"""UPDATE tasks SET cost = {cost}, created_at = {began}, ended_at = {ended}
                WHERE title = 'job {title}'"""
        )
    for sort in ("time", "cost"):
        assert await titles(hub.admin, sort=sort) == ["job alone", "job part", "job top"]
        filtered = await titles(hub.admin, sort=sort, search="job")
        assert filtered == ["job top", "job alone", "job part"]
    totals = (await hub.admin.tasks(TaskFilter(sort="node"))).branches
    assert {task_id: total.usage.cost for task_id, total in totals.items()} == {top.id: 4}


async def test_messages_sort_and_no_order_or_cursor_tells_of_private_text(hub, node):
    ids = [(await send(hub.admin, "w", word)).id for word in WORDS]
    said = [(await hub.admin.send_message(NewMessage(to="w", text=word))).id for word in WORDS]
    for sort in ("state", "sender", "to", "age", "text"):
        messages = await paged(hub.admin.messages, MessageFilter, "messages", sort=sort)
        assert {message.id for message in messages} == set(said)
    assert [message.title for message in messages] == IN_ORDER
    sam = await hub.user("sam", "member")
    tasks = await paged(sam.tasks, TaskFilter, "tasks", sort="text")
    messages = await paged(sam.messages, MessageFilter, "messages", sort="text")
    assert [row.id for row in tasks + messages] == ids[::-1] + said[::-1]
    assert (await sam.tasks(TaskFilter(sort="text", limit=1))).next_cursor.endswith(":private")


async def test_the_audit_log_is_sorted_and_searched_as_a_whole(hub):
    for name in ("zoe", "abe", "mia"):
        await hub.user(name, "member")

    def audit(**wanted):
        return paged(hub.admin.accounts.audit_log, AuditQuery, "logs", **wanted)

    everything = await audit()
    names = [row.username or "" for row in await audit(sort="user")]
    assert names == sorted(row.username or "" for row in everything)
    assert await audit(reverse=True) == everything[::-1]
    found = await audit(search="ZOE regist", zone="Asia/Tokyo")
    assert [(row.username, row.action) for row in found] == [("zoe", "register")]
