from datetime import UTC, datetime, timedelta

import pytest

from anet_tui.tui.panes.overview.charts import charts_of
from anet_tui.tui.panes.overview.traffic import KEPT, Traffic
from hub.client.hub_client import HubClient
from hub.protocol.events import Event
from hub.protocol.messages import NewMessage
from hub.protocol.reports import Period, Usage
from hub.protocol.servers import HostReport, HostSample
from hub.protocol.tasks.models import NewTask
from hub.protocol.tasks.work import Outcome, Spending


async def test_it_begins_calm_and_follows_the_work(control_room, stage, client):
    coder, reviewer = await stage.node("coder"), await stage.node("reviewer")
    async with control_room(pane="1", size=(140, 40)) as me:
        await me.see("Nothing needs you.", "No tasks yet", "0 tasks", "none reported")
        run = await stage.run(coder, "Fix the bug", "coder")
        part = await run.client.send(NewTask(to="reviewer", text="Check the fix"))
        attempt = (await reviewer.take()).attempt
        await me.see("└▸coder", "  └▸reviewer  ▶ running")
        await reviewer.link.spend(Spending(attempt=attempt, usage=Usage(cost=1.5)))
        await me.see("Cost $1.50")
        await reviewer.link.finish(Outcome(attempt=attempt, reason="backend_failed", detail="No."))
        await me.see("└▸reviewer  ✗ failed", "Throughput 1 task", "Failures 100%, 1 task", "█")
        await me.press("t")
        await me.see("Last 24 hours", "peak 1/h")
        await me.press("tab", "G", "enter")
        await me.see(part.id[:8], "No.")


@pytest.mark.slow
async def test_every_item_opens_its_detail(control_room, client, echo, send, newcomer):
    await send("parrot", "an old task", wait=True)
    await (await newcomer("bob")).hub.send(NewTask(to="parrot", text="may I"))
    sample = HostSample(hostname="!full", disk_total_gb=100, disk_avail_gb=0.5)
    await client.hub.report_host(HostReport(host=sample))
    async with control_room(pane="1") as me:
        await me.see("Waiting for you (1)", "▌? held task", "0.5 GB of disk")
        await me.press("enter")
        await me.see("a approve")

        await me.press("1", "tab", "tab", "enter")
        await me.see("/completed", "an old task")

        await me.press("1", "tab", "enter")
        await me.see("HEALTH", "─ !full · admin")
        await me.press("escape", "tab")

        await client.hub.send_message(NewMessage(to="parrot", text="a note\nits second line"))
        await me.press("/")
        me.type("note")
        await me.press("enter")
        await me.see("▌» message", "Nothing matches /note.")
        await me.press("enter")
        await me.see("its second line")

        await client.control_node("parrot", "stop")
        await me.press("1", "escape", "g")
        await me.see("▌■ stopped")
        await me.press("enter")
        await me.see("u start")


async def test_new_events_leave_the_cursor_where_it_is(control_room, echo, send):
    await send("parrot", "the first", wait=True)
    async with control_room(pane="1") as me:
        await me.see("the first")
        await me.press("shift+tab")
        await send("parrot", "the second", wait=True)
        await me.see("×2")
        assert "the first" in me.selected


async def test_it_asks_nothing_while_hidden_and_catches_up(control_room, echo, send, monkeypatch):
    asked, real = [], HubClient.activity
    monkeypatch.setattr(HubClient, "activity", lambda *args: asked.append(1) or real(*args))
    async with control_room(pane="1") as me:
        await me.see("0 tasks")
        await me.press("3")
        await me.see("No tasks")
        asked.clear()
        await send("parrot", "unseen", wait=True)
        await me.see("✓ completed")
        assert not asked
        await me.press("1")
        await me.see("Throughput 1 task", "unseen")


@pytest.mark.slow
async def test_a_quiet_hour_empties_the_charts(control_room, echo, send, monkeypatch):
    await send("parrot", "work", wait=True)
    async with control_room(pane="1") as me:
        await me.see("Throughput 1 task")
        later = datetime.now(UTC) + timedelta(hours=1)
        monkeypatch.setattr("anet_tui.tui.state.clock.now", lambda: later)
        await me.press("tab", "tab")
        await me.see("Throughput 0 tasks")


async def test_a_circle_ends_and_a_flood_hides_no_open_task(echo, send):
    model, traffic = await send("parrot", "work"), Traffic()

    def hear(number, sender, node, state):
        names = {"sender": sender, "sender_id": sender, "node": node, "node_aid": node}
        task = model.model_validate(dict(model) | names | {"id": str(number), "state": state})
        traffic.notice(Event(id="", kind="task", task=task))

    hear(0, "a", "b", "running")
    for number in range(1, 3 * KEPT):
        hear(number, "b", "a", "completed")
    links = [(link.lead + link.name, len(link.tasks)) for link in traffic.links()]
    assert links == [("a", 1), ("└▸b", 1), ("  └▸a", KEPT)]


def test_tokens_stand_in_for_dollars_that_nobody_reports():
    periods = [Period(start=0, completed=3, failed=1, tokens=1500), Period(start=60, completed=4)]
    throughput, failures, cost = charts_of(periods, "min")
    assert (throughput.total, failures.total, cost.total) == (
        "8 tasks",
        "12%, 1 task",
        "1.5k tokens",
    )
    assert failures.values == [0.25, 0]
