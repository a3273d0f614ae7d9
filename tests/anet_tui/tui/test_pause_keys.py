"""Pausing, limits, continuing, redirecting and schedules, through the real daemon."""

import contextlib

import pytest

from hub.protocol.nodes.models import Presence
from hub.protocol.prune import PruneOrder
from hub.protocol.schedules import NewSchedule
from hub.protocol.tasks.models import TaskFilter
from tests.support.hub import TestHub
from tests.support.model import Refuse, ScriptedModel
from tests.support.runs import PlayedRun


async def test_a_paused_node_and_its_task_say_so_and_go_on(control_room, gated, send, release):
    for text in ("long", "behind it"):  # The one that runs is frozen, and the other waits.
        await send("slow", text)
    async with control_room() as me:
        await me.see("▶ working", "p pause")
        await me.press("p")
        await me.see("Paused slow.", "1 PAUSED", "Paused: by its owner", "p resume")
        await me.press("3")
        await me.see("Waits for slow, which is paused")
        assert "paused" in me.selected
        await me.press("down")
        await me.see("It is frozen where it was, until slow is resumed.")
        release()
        await me.press("2", "p")
        await me.see("Resumed slow.", without=["PAUSED"])
        await me.press("3")
        await me.see("✓ completed", without=["▶ running", "○ queued"])


@pytest.mark.slow
async def test_all_nodes_or_the_marked_ones(control_room, client, echo, gated):
    async with control_room() as me:
        await me.see("parrot", "slow")
        await me.press("1", "P", "down", "enter")
        await me.see("2 PAUSED", "─ Paused ", "parrot, slow")
        await me.press("2", "*", "p")
        await me.see("Resume 2 nodes?")
        await me.press("down", "enter")
        await me.see("Done for 2 of 2", without=["PAUSED"])
        await me.press("space", "p", "down", "enter")
        await me.see("1 PAUSED")
        assert [node.alias for node in await client.hub.nodes() if node.pause] == ["parrot"]
        await me.press("P", "down", "down", "enter")
        await me.see("Resumed", without=["PAUSED"])


@pytest.mark.slow
async def test_a_limit_is_told_once_for_all_who_share_it(control_room, client, send):
    with ScriptedModel() as model:
        for alias in ("one", "two"):
            await client.create_node(alias=alias, runtime="openai", model="m", url=model.openai_url)
        model.on("go", Refuse(429, "slow down", {"Retry-After": "3600"}))
        async with control_room(size=(200, 30), pane="1") as me:
            await send("one", "go")
            await me.see("2 PAUSED (limit)", "It resets at", "one, two", "usage limit, resets")
            await me.press("2", "y")
            await me.see("clipboard")
            await client.create_node(alias="third", runtime="echo")
            await me.see("third", without=["It resets at"])
            model.on("go", "Gone.")
            await me.press("p")
            await me.see("Resumed one", without=["PAUSED"])


async def test_continue_is_for_a_turn_that_was_cut(control_room, client, gated, send, release):
    task = await send("slow", "long")
    async with control_room(pane="3") as me:
        await me.see("begun: long", without=["C continue"])
        await client.hub.cancel(task.id)
        await me.see("r retry", "C continue", "Partial output")
        release()
        await me.press("C")
        await me.see("✓ completed", "attempt 2", without=["C continue"])


@pytest.fixture
async def far_away(client, send):
    """A task that runs on a node whose connection has gone."""
    hub = TestHub(None, None, None, client.hub)
    played = await hub.node("far")
    await played.link.report(Presence(status="idle", runtime="acp", host="far"))
    async with contextlib.aclosing(played.link.signals()) as pushes:
        await anext(pushes)
        task = await send("far", "long")
        await PlayedRun.start(hub, played)
    return task


@pytest.mark.slow
async def test_reassigning_from_an_unreachable_node_warns(control_room, client, echo, far_away):
    async with control_room(pane="3") as me:
        await me.see("! unreachable")
        await me.press("a", "enter")
        await me.see("It may run twice", "far could not be reached")
        assert (await client.hub.task(far_away.id)).node == "far"
        await me.press("down", "enter")
        await me.see("✓ completed")


async def test_text_during_a_run_waits_or_redirects(control_room, client, gated):
    async def states():
        return {t.title: t.state for t in (await client.hub.tasks(TaskFilter())).tasks}

    async with control_room(size=(100, 50), pane="5") as me:
        await me.see("Write to slow")
        me.type([*"first", "enter"])
        await me.see("begun: first", "ctrl+t send now")
        me.type([*"second", "enter"])
        await me.see("Waits for the turn above. ctrl+t stops that", "Write to slow")
        assert await states() == {"first": "running", "second": "queued"}
        await me.press("ctrl+t")
        await me.see("begun: second", without=["Waits for the turn"])
        me.type([*"third", "ctrl+t"])
        await me.see("begun: third")
        assert await states() == {"first": "canceled", "second": "canceled", "third": "running"}


async def test_schedules_are_added_shown_and_removed(control_room, client, echo):
    async with control_room(pane="3") as me:
        await me.press("tab")
        await me.see("No schedules")
        await me.press("n", "enter")
        await me.see("New schedule for parrot")
        me.type([*"Morning news", "tab", *"30 9 * *", "enter"])
        await me.see("is no cron line")
        me.type([*" mon", "enter"])
        await me.see("first gets it", "30 9 * * mon", "Morning news", "Task ──")
        await me.press("d", "down", "enter")
        await me.see("No schedules")
        assert await client.hub.schedules() == []
        await client.hub.add_schedule(NewSchedule(to="parrot", text="tick", every=1))
        await me.see("every 1s", "enter last task")
        await me.press("enter")
        await me.see("─ Tasks · /", "✓ completed")


async def test_a_node_elsewhere_gives_the_ssh_line(control_room, stage, monkeypatch):
    monkeypatch.setattr("anet_tui.tui.app.ControlRoom.suspend", contextlib.nullcontext)
    await stage.node("remote")
    async with control_room() as me:
        await me.see("remote")
        await me.press("A")
        await me.see("runs on another machine", "Copy the ssh line")
        await me.press("down", "enter")
        await me.see("clipboard")
        assert me.app.clipboard == "ssh -t far 'anet attach remote'"


async def test_pruned_tasks_leave_the_screen(control_room, client, echo, send):
    await send("parrot", "bygone", wait=True)
    async with control_room(pane="1") as me:
        await me.see("bygone")
        await me.press("3")
        await me.see("Result", "bygone")
        await client.hub.prune(PruneOrder(older_than=0))
        await me.see("No tasks yet", without=["bygone"])
        await me.press("1")
        await me.see("Nothing has happened yet", without=["bygone"])
