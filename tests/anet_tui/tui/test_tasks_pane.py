import sys

import pytest

from anet_tui.tui.panes.base.paged_pane import PagedPane
from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import TaskFilter


async def all_tasks(client):
    return (await client.hub.tasks(TaskFilter())).tasks


async def test_a_task_is_sent_streams_and_completes(control_room, client, echo, gated, release):
    async with control_room(pane="3") as me:
        await me.see("No tasks yet. Press n")
        me.type("nfirst line")
        await me.press("ctrl+j", "ctrl+p", "ctrl+t")
        me.type("slo")
        await me.press("enter")
        await me.see("To slow", "Priority high")
        me.type("second line")
        await me.press("enter")
        await me.see("▶ running", "Live output", "begun: first line", "1 running")
        release()
        await me.see("✓ completed", "Result", "finished", "0 running")
        await me.press("enter")
        await me.see("Timeline", "○ queued", "◔ accepted", "Request")
    [task] = await all_tasks(client)
    assert task.priority == "high"
    assert (await client.hub.task(task.id)).text == "first line\nsecond line"


async def test_cancel_retry_and_reassign(control_room, echo, gated, send):
    await send("slow", "job")
    async with control_room(pane="3") as me:
        await me.see("begun: job")
        await me.press("r")
        await me.see("This task is running, so it cannot be retried.")
        await me.press("c", "down", "enter")
        await me.see("■ canceled", "Partial output", "begun: job", "r retry")
        await me.see("r in Tasks runs it again", without=["anet task"])
        await me.press("r")
        await me.see("attempt 2", "Live output", "begun: job")
        await me.press("a", "enter")
        await me.see("✓ completed", "attempt 3", "→ parrot", without=["begun"])


async def test_a_failure_says_why(control_room, client, send):
    command = [sys.executable, "-c", "print('half'); raise SystemExit('disk on fire')"]
    await client.create_node(alias="broken", runtime="command", command=command)
    await send("broken", "try")
    async with control_room(pane="3") as me:
        await me.see("✗ failed", "backend_failed", "disk on fire", "half")


async def test_a_task_for_a_stopped_node_says_what_it_waits_for(control_room, client, echo, send):
    await client.control_node("parrot", "stop")
    await send("parrot", "later")
    async with control_room(pane="3") as me:
        await me.see("○ queued", "Waits for parrot, which is stopped")


@pytest.mark.slow
async def test_new_rows_never_move_the_cursor(control_room, echo, send, monkeypatch):
    monkeypatch.setattr(PagedPane, "PAGE_ROWS", 3)
    await send("parrot", "chosen", wait=True)
    async with control_room(pane="3") as me:
        await me.see("chosen")
        for number in range(5):
            await send("parrot", f"newer {number}")
        await me.see("newer 4", "] older", without=["newer 1"])
        assert "chosen" in me.selected


async def test_paging_and_the_filter_reach_older_tasks(control_room, echo, send, monkeypatch):
    monkeypatch.setattr(PagedPane, "PAGE_ROWS", 2)
    for word in ("alpha", "bravo", "charlie"):
        await send("parrot", word)
    async with control_room(pane="3") as me:
        await me.see("charlie", "bravo", without=["alpha"])
        await send("parrot", "delta")
        await me.see("delta", without=["bravo"])
        await me.press("]")
        await me.see("page 2", "bravo", "alpha", without=["delta"])
        await me.press("[")
        await me.see("page 1", "delta")
        me.type("/alph")
        await me.see("alpha", without=["delta"])
        await send("parrot", "alphabet")
        await me.see("alphabet")
        me.type("x")
        await me.see("Nothing matches /alphx")
        await me.press("escape")
        await me.see("delta")


@pytest.mark.slow
@pytest.mark.parametrize("line", ["x" * 63 + "\n", "字"])
async def test_the_largest_result_can_be_read_to_its_end(control_room, client, send, line):
    repeats = (limits.RESULT_BYTES - 64) // len(line.encode())
    program = f"print({line!r} * {repeats} + '\\nthe very end')"
    await client.create_node(
        alias="big", runtime="command", command=[sys.executable, "-c", program]
    )
    await send("big", "pour", wait=True)
    async with control_room(pane="3") as me:
        await me.see("Result")
        await me.press("enter")
        await me.see("Timeline")
        await me.press("G")
        await me.see("the very end")


@pytest.mark.slow
async def test_a_long_request_unfolds_and_a_result_is_copied(control_room, echo, send):
    text = "\n".join(f"line {number}" for number in range(12))
    await send("parrot", text, wait=True)
    async with control_room(size=(160, 60), pane="3") as me:
        await me.see("more characters; e shows them")
        await me.press("e", "y")
        await me.see("clipboard", without=["more characters"])
        assert text in me.app.clipboard


async def test_resending_after_a_lost_answer_makes_one_task(
    control_room, client, echo, monkeypatch
):
    really_send = type(client.hub).send

    async def lose_the_answer(hub, task):
        await really_send(hub, task)
        raise AnetError(Reason.HUB_UNREACHABLE, "The answer was lost.")

    async with control_room() as me:
        with monkeypatch.context() as patch:
            patch.setattr(type(client.hub), "send", lose_the_answer)
            me.type("nonly once")
            await me.press("enter")
            await me.see("The answer was lost.", "only once")
        await me.press("escape", "n", "enter")
        await me.see("✓ completed", without=["New task"])
        await me.press("n")
        await me.see("What should it do?")
    assert len(await all_tasks(client)) == 1


async def test_a_broadcast_gives_each_node_a_task(control_room, client, echo, gated):
    async with control_room() as me:
        me.type("ball of you")
        await me.press("enter")
        await me.see("Sent to 2 nodes.", "all of you")
    assert {task.node for task in await all_tasks(client)} == {"parrot", "slow"}


async def test_a_message_is_sent_and_read_and_starts_no_run(control_room, client, echo):
    async with control_room(pane="4") as me:
        await me.see("No messages yet. Press m")
        me.type("m")
        me.paste("for your information\n" + "." * 200 + "\npostscript")
        await me.press("enter")
        await me.see("✓ delivered", "admin → parrot", "postscript", without=["New message"])
        me.type("/nothing like it")
        await me.see("Nothing matches", without=["postscript"])
    assert await all_tasks(client) == []
