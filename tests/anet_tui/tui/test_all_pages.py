"""Acting on, sorting and filtering all the pages of a list."""

import asyncio

import pytest

from anet_tui.tui.panes.admin.audit import AuditView
from anet_tui.tui.panes.base.paged_pane import PagedPane
from anet_tui.tui.panes.payments.ledger import LedgerView
from hub.protocol.messages import NewMessage
from hub.protocol.payments.ledger import Grant
from hub.protocol.tasks.models import TaskFilter


@pytest.fixture
def short_pages(monkeypatch):
    monkeypatch.setattr(PagedPane, "PAGE_ROWS", 2)


async def test_all_that_a_filter_matches_is_canceled_and_retried(
    control_room, client, stage, send, short_pages
):
    async def queued():
        return {t.title for t in (await client.hub.tasks(TaskFilter(state=["queued"]))).tasks}

    await stage.node("far")
    for text in ("junk 1", "junk 2", "junk 3", "work", "junk 4", "junk 5"):
        await send("far", text)
    async with control_room(pane="3") as me:
        await me.see("junk 5")
        await me.press("/", *"junk", "enter", "X")
        await me.see("Cancel 5 tasks?", "matches /junk", "5 queued")
        await send("far", "junk 6")
        await me.press("down", "enter")
        await me.see("Canceled 5 tasks.")
        assert await queued() == {"work", "junk 6"}
        await me.press("R")
        await me.see("Retry 5 tasks?")
        await me.press("down", "enter")
        await me.see("Retried 5 tasks.")
        assert len(await queued()) == 7


@pytest.mark.slow
async def test_sorting_601_tasks_by_time_finds_the_longest(control_room, stage, send):
    await stage.node("far")
    await send("far", "the longest")
    for start in range(0, 600, 50):
        await asyncio.gather(*(send("far", f"job {start + n}") for n in range(50)))
    async with control_room(pane="3") as me:
        await me.see("page 1", without=["the longest"])
        await me.press(*">>>>>", "<")
        await me.see("↓ TIME", without=["sorting…"])
        await me.press("g")
        await me.settled()
        assert "the longest" in me.selected
        await me.press("]")
        await me.see("[ previous · page 2", without=["] next", "the longest"])


async def test_messages_are_sorted_across_pages(control_room, client, echo, short_pages):
    for text in ("apple", "mango", "zebra", "lemon"):
        await client.hub.send_message(NewMessage(to="parrot", text=text))
    async with control_room(pane="4") as me:
        await me.see("zebra", without=["apple"])
        await me.press(*">>>>")
        await me.see("↑ MESSAGE", "apple", "lemon", without=["zebra"])
        await me.press("]")
        await me.see("mango", "zebra", without=["apple"])


@pytest.mark.slow
async def test_the_audit_log_is_sorted_across_pages(control_room, client, send, stage, monkeypatch):
    monkeypatch.setattr(AuditView, "PAGE_ROWS", 2)
    await stage.node("far")
    await client.hub.cancel((task := await send("far", "work")).id)
    await client.hub.retry(task.id)
    for alias in ("a", "b", "c"):
        await client.hub.delete_node((await client.create_node(alias=alias, runtime="echo")).id)
    async with control_room(pane="9") as me:
        await me.press("tab", "tab", "tab")
        await me.see("Audit log", "] older", without=["task_retried"])
        await me.press(">", ">", ">", "<")
        await me.see("↓ ACTION", "task_retried", "task_canceled")


@pytest.mark.slow
async def test_the_ledger_is_sorted_and_filtered_as_a_whole(
    control_room, client, echo, monkeypatch
):
    monkeypatch.setattr(LedgerView, "PAGE_ROWS", 2)
    for amount in (111, 999, 222, 333, 444, 555, 666):
        await client.hub.grant(Grant(node="parrot", amount=amount, reference=f"gift-{amount}"))
    async with control_room(pane="7") as me:
        await me.press("tab")
        await me.see("+666", without=["+999"])
        await me.press(*">>>>", "<")
        await me.see("↓ BALANCE", "+999", "+666", without=["+555"])
        await me.press("/", *"gift-111", "enter")
        await me.see("+111", without=["+999"])
