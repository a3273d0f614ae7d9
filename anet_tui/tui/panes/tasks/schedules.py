"""The Schedules view: tasks that the hub sends repeatedly."""

import contextlib
from functools import partial

from anet_tui.formatting.schedules import interval_in, local_zone, timing_text
from anet_tui.formatting.values import short_id
from anet_tui.tui.dialogs.choose import Choice, node_picker
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.input.actions import action, keyed, view_action
from anet_tui.tui.panes.base.fetched_view import Facts, FetchedView
from anet_tui.tui.panes.base.sending_pane import without_nodes
from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.state.network import is_fresh_start
from anet_tui.tui.widgets.blocks import Block, Heading, Plain, note
from anet_tui.tui.widgets.fields import Field, Selector
from anet_tui.tui.widgets.labels import PRIVATE, local_time, state_label
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted, ranked
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.base import build
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.nodes.models import Node
from hub.protocol.schedules import NewSchedule, ScheduleSummary

_HOW = "When is an interval, such as 15m, 1h30m or 2d,\nor a cron line, such as 30 9 * * mon-fri."
_CRON_FIELDS = 5
_ASKING = {"ask": "wait for me", "deny": "are denied"}


def _next(schedule: ScheduleSummary) -> Span:
    moment = schedule.next_at
    return ranked(muted(local_time(moment)), moment.timestamp()) if moment else muted("never")


def _last(schedule: ScheduleSummary) -> Span:
    if schedule.last_outcome == "refused":
        return Span("✗ refused", "$error")
    if schedule.last_outcome == "skipped":
        return Span("! skipped", "$warning")
    return state_label(schedule.last_task_state) if schedule.last_task_state else muted("-")


_COLUMNS: list[Column[ScheduleSummary]] = [
    Column("NODE", lambda each: Span(each.node, "bold"), 14, fitted=True),
    Column("TASK", lambda each: Span(each.title) if each.readable else PRIVATE),
    Column("WHEN", lambda each: Span(each.cron or timing_text(each)), 16, fitted=True),
    Column("NEXT", _next, 19, fitted=True, shown_from=90),
    Column("LAST", _last, 12, fitted=True),
]


def _without_task(view: "SchedulesView") -> str | None:
    return view.without_row() or (None if view.row.last_task_id else "It has sent no task yet.")


class SchedulesView(FetchedView[ScheduleSummary]):
    TITLE = "Schedules"
    MARKS = True
    EMPTY = "No schedules. Press {schedules.add:n} to have a task sent again and again."
    ABOUT = "A turn is skipped while the last one's task is open."

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda each: each.id))
        self._text: tuple[str, Block] | None = None
        """The id of the schedule that was last read in full, and its text."""
        self._read = Coalesced(self, self._read_text)

    async def fetch(self) -> list[ScheduleSummary]:
        return await self.network.hub.schedules()

    def notice(self, event: Event) -> None:
        moved = event.task and any(event.task.id == row.last_task_id for row in self.table.rows)
        if moved or event.kind == "schedules" or is_fresh_start(event):
            self.reload()

    def facts(self, row: ScheduleSummary) -> Facts:
        last = f"{local_time(row.last_at)}, {row.last_outcome}" if row.last_at else None
        return {
            "Schedule": f"{short_id(row.id)} · {row.creator} → {row.node}",
            "When": f"{timing_text(row)}; next at {_next(row).text}",
            "Last turn": last and ": ".join(filter(None, (last, row.last_detail))),
            "Requests": "for permission are denied" if row.no_ask else None,
        }

    def place(self) -> str:
        return keyed("{tabbed.next_view:tab} tasks")

    def matches(self, row: ScheduleSummary) -> bool:
        return super().matches(row) or self.search.casefold() in row.title.casefold()

    def selection_changed(self) -> None:
        super().selection_changed()
        self._read.request()

    def document(self) -> list[Block]:
        row, blocks = self.table.selected, super().document()
        if row and self._text and self._text[0] == row.id:
            blocks[-2:-2] = [Heading("Task"), self._text[1]]
        return blocks

    async def _read_text(self) -> None:
        row = self.table.selected
        if row and row.readable and not (self._text and self._text[0] == row.id):
            try:
                self._text = row.id, Plain((await self.network.hub.schedule(row.id)).text)
            except AnetError as error:
                self._text = row.id, note(error.message)
            self.reader.update()

    @view_action("enter", "last task", "Go to its last task", unless=_without_task)
    async def last_task(self) -> None:
        await self.room.show("tasks", self.row.last_task_id)

    @action("n", "new schedule", "Add a schedule", unless=without_nodes)
    async def add(self) -> None:
        await self.app.push_screen(
            node_picker("Schedule for", self.network.nodes.values(), self._ask)
        )

    async def _ask(self, node: Node) -> None:
        async def answer(typed: Typed) -> None:
            when = typed["when"]
            is_cron = when.startswith("@") or "*" in when or len(when.split()) == _CRON_FIELDS
            timing = {"cron": when} if is_cron else {"every": interval_in(when)}
            work = {"to": node.id, "text": typed["text"], "no_ask": typed["asking"] == "deny"}
            new = build(NewSchedule, **timing, **work, zone=typed["zone"])
            added = await self.network.hub.add_schedule(new)
            self.table.wanted = added.id
            self.done(f"{added.node} first gets it at {_next(added).text}.")

        zone = ""
        with contextlib.suppress(AnetError):  # The form then asks for it.
            zone = local_zone()
        fields: list[tuple[str, Field | Selector]] = [
            ("Task", Field(id="text")),
            ("When", Field(id="when")),
            ("Time zone", Field(zone, "Europe/Berlin", id="zone")),
            ("Permissions", Selector(_ASKING, id="asking")),
        ]
        title = f"New schedule for {node.alias}"
        await Ask(self.room, title, _HOW, *fields, answer=answer).open()

    @action("d", "remove", "Remove the schedule", unless=FetchedView.without_row)
    async def remove_schedule(self) -> None:
        remove, harm = self.network.hub.remove_schedule, "A task that has been sent goes on."
        if self.table.marked:
            await self.confirm_for_marked("Remove", "schedule", lambda row: remove(row.id), harm)
            return
        choice = Choice("Remove the schedule", partial(remove, self.row.id))
        question = f"{self.row.node} no longer gets “{self.row.title}”. {harm}"
        await self.confirm(question, choice, "The schedule is removed.")
