"""What every list does alike: sorting, marks, and where it was after a restart."""

import json
from itertools import pairwise

import pytest
from rich.cells import cell_len

from anet_tui.tui.state.saved import Memory
from anet_tui.tui.widgets.columns import rank_of
from anet_tui.tui.widgets.spans import Span, ranked
from hub.protocol.messages import NewMessage
from tests.support.waiting import eventually


def order(me, *names):
    rows = [line for line in me.screen.splitlines() if "idle  " in line or "completed  " in line]
    return [name for row in rows for name in names if f" {name} " in row]


def test_cells_sort_as_people_read_them():
    cells = [Span(text) for text in ("", "-12", "9", "1,200", "✗ alpha", "✓ GPU-9", "gpu-10")]
    cells.insert(3, ranked(Span("2m"), 120))
    assert all(rank_of(one) < rank_of(other) for one, other in pairwise(cells))


async def test_a_list_sorts_by_key_and_mouse_and_keeps_its_cursor(control_room, echo, send):
    for text in ("b10", "c", "b9"):
        await send("parrot", text, wait=True)
    async with control_room(pane="3") as me:
        await me.see("b10")
        await me.press(">", ">", ">")
        await me.see("↑ TASK")
        assert (order(me, "b9", "b10", "c"), "b9" in me.selected) == (["b9", "b10", "c"], True)
        await me.pilot.click(offset=(me.screen.splitlines()[3].index("TASK"), 3))
        await me.see("↓ TASK")
        await send("parrot", "d", wait=True)
        await me.settled()
        assert order(me, "b9", "b10", "c", "d") == ["d", "c", "b10", "b9"]
        assert "b9" in me.selected


async def test_marked_tasks_are_canceled_after_one_question(
    control_room, client, gated, echo, send
):
    await send("parrot", "over", wait=True)
    first, second, spared = [await send("slow", text) for text in ("one", "two", "three")]
    async with control_room(pane="3") as me:
        await me.see("three", "over", "2/2 online")
        await me.press("*", "space")
        await me.see("3 marked")
        await me.press("c")
        await me.see("Cancel 2 tasks?", "· two", "· one", "Left out: 1, such as “over”")
        await me.press("enter")
        assert not (await client.hub.task(second.id)).state.ended, "it opens on going back"
        await me.press("c", "down", "enter")
        await me.see("Canceled 2 tasks.", "1 marked")
        await me.press("escape")
        await me.see(without=["marked"])
    states = [(await client.hub.task(task.id)).state for task in (first, second, spared)]
    assert [state == "canceled" for state in states] == [True, True, False]


@pytest.mark.slow
async def test_a_filter_unmarks_what_it_hides(control_room, client, echo, gated):
    async with control_room() as me:
        await me.see("slow")
        await me.press("*", "/", *"slow", "enter")
        await me.see("1 marked")
        await me.press("d")
        await me.see("Delete 1 node?")
        await me.press("down", "enter")
        await me.see("Done for 1 of 1 node.")
    assert [node.alias for node in await client.hub.nodes()] == ["parrot"]


async def test_one_prompt_goes_to_marked_nodes_side_by_side(control_room, client):
    for alias, command in (("a", ["tr", "a-z", "A-Z"]), ("b", ["rev"]), ("c", ["wc", "-w"])):
        await client.create_node(alias=alias, runtime="command", command=command)
    async with control_room() as me:
        await me.see("3/3 online")
        await me.press("space", "space", "n", "ctrl+o", "enter")
        await me.see("To a, b, c")
        await me.press(*"hello there", "enter")
        await me.see("1 of 3", "HELLO THERE", "ereht olleh")
        assert any("HELLO" in line and "olleh" in line for line in me.screen.splitlines())
        await me.press("l", "l")
        await me.see("3 of 3", "◆ c", "ereht olleh", without=["HELLO"])
        await me.press("enter")
        await me.see("admin → c", "Result")


async def test_pane_selection_order_and_drafts_survive_a_restart(control_room, echo, gated, send):
    for text in ("older", "newer"):
        await send("parrot", text, wait=True)
    async with control_room() as me:
        await me.see("slow")
        await me.press("5", *"half a thought", "escape", "9", "tab", "3")
        await me.see("older")
        await me.press("j", ">", "n", *"in a form")
        await me.see("in a form")
    await send("parrot", "newest", wait=True)
    async with control_room(pane=None) as me:
        await me.see("Tasks · ↑ STATE", "newest")
        assert "older" in me.selected
        await me.press("n")
        await me.see("in a form")
        await me.press("escape", "9")
        await me.see("No invite is open")
        await me.press("5")
        await me.see("half a thought")


async def test_a_draft_is_on_disk_while_it_is_typed_and_gone_once_sent(control_room, home, echo):
    def drafts():
        return [draft["text"] for draft in Memory(home).recall("drafts").values()]

    async with control_room() as me:
        await me.see("parrot")
        await me.press("5", *"hello")
        await eventually(lambda: drafts() == ["hello"])
        await me.press("enter")
        await me.see("◆ parrot")
    assert drafts() == []
    assert (home.path / "control-room.state.json").stat().st_mode & 0o777 == 0o600


def test_two_control_rooms_keep_each_others_drafts(home):
    home.create()
    (home.path / "control-room.state.json").write_text(json.dumps({"drafts": [1]}))
    one, other = Memory(home), Memory(home)
    one.keep(drafts={"a": {"text": "mine"}})
    other.keep(drafts={"a": {}, "b": {"text": "theirs"}})
    assert Memory(home).recall("drafts") == {"a": {"text": "mine"}, "b": {"text": "theirs"}}


async def test_columns_are_straight_for_a_terminal_that_composes_no_emoji(control_room, echo, send):
    text = "a ⚠️ b 👍🏽 c 👩‍👩‍👧 d 1️⃣ e 节点"
    await send("parrot", text, wait=True)
    async with control_room(pane="3") as me:
        await me.see("Result", "a ⚠  b 👍 c 👩 d 1  e 节点")
        assert {sum(map(cell_len, line)) for line in me.screen.splitlines()} == {80}
        await me.press("y")
        await me.settled()
        assert me.app.clipboard == text


@pytest.mark.slow
async def test_a_copy_typed_right_behind_a_move_takes_the_new_row(
    control_room, client, echo, gated, send
):
    for age in ("older", "newer"):
        await send("parrot", f"{age} task", wait=True)
        await client.hub.send_message(NewMessage(to="parrot", text=f"{age} message"))
    async with control_room() as me:

        async def copied_below(pane, *shown):
            await me.press(pane)
            await me.see(*shown)
            before = me.app.clipboard
            me.type("jy")
            await me.settled()
            assert me.app.clipboard != before
            return me.app.clipboard

        assert gated.aid in await copied_below("2", "slow", echo.aid)
        assert await copied_below("3", "older task", "Result") == "older task"
        assert await copied_below("4", "older message", "admin → parrot") == "older message"
