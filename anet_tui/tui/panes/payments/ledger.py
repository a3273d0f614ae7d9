"""Every movement of the credit of the user's nodes, with the task and receipt behind it."""

import csv
import os
import unicodedata
from collections.abc import AsyncIterator
from pathlib import Path

from anet_tui.formatting.safe_text import escape_invisible, safe_line
from anet_tui.formatting.values import short_id
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action, keyed, view_action
from anet_tui.tui.panes.base.fetched_view import Facts
from anet_tui.tui.panes.base.list_pane import LOADING
from anet_tui.tui.panes.payments.accounts import Posting, name_of, postings
from anet_tui.tui.panes.payments.credit_view import NO_REAL_MONEY, CreditView
from anet_tui.tui.panes.tasks.facts import receipt_fact
from anet_tui.tui.state.clock import today
from anet_tui.tui.state.task_watch import TaskWatch
from anet_tui.tui.widgets.blocks import Block, fact, note
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.labels import age_label, local_time, task_label
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, dotted, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.payments.ledger import LedgerEntry

_MEANINGS = {
    "grant": "issued by the hub's admin",
    "hold": "set aside until the task ends",
    "release": "paid to the seller, as the task completed",
    "return": "given back, as the task did not complete",
    "redeem": "handed back to the hub",
}


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = escape_invisible(value)
    # Some spreadsheets skip leading space, or take the full-width signs for the usual ones.
    first = unicodedata.normalize("NFKC", text[:1])
    return f"'{text}" if first.isspace() or first in ("=", "+", "-", "@") else text


async def export(postings: AsyncIterator[Posting], name: str) -> tuple[Path, int]:
    """Write the entries to a new CSV file, whole or not at all. Return its path and the count."""
    try:
        path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111 (Path's own can raise)
        # The byte order mark is what tells Excel that this is UTF-8.
        file = path.open("x", encoding="utf-8-sig", newline="")
        try:
            with file:
                writer, count = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC), 0
                writer.writerow(["node", "aid", *LedgerEntry.model_fields])
                async for node, entry in postings:
                    values = entry.model_dump(mode="json").values()
                    writer.writerow(map(_cell, (node.alias, node.aid, *values)))
                    count += 1
        except BaseException:
            path.unlink()
            raise
    except FileExistsError:
        raise AnetError(
            Reason.INVALID_INPUT, f"{name} exists, and is left as it is; choose another name."
        ) from None
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"{name} cannot be written ({error.strerror}); choose another place.",
        ) from None
    return path, count


def _signed(change: int) -> Span:
    return Span(f"{change:+,}", "$success" if change > 0 else "") if change else muted("·")


def _without_task(view: "LedgerView") -> str | None:
    return view.without_row() or (None if view.row.entry.task_id else "This entry has no task.")


class LedgerView(CreditView[Posting]):
    TITLE = "Ledger"
    EMPTY = "No credit has moved yet."
    ABOUT = (
        f"{NO_REAL_MONEY} A payment is held until its task ends, and returned unless it completes."
    )
    PAGE_ROWS = 500

    def __init__(self, room: Room) -> None:
        columns: list[Column[Posting]] = [
            Column("AGE", lambda row: age_label(row.entry.at), 4),
            Column("NODE", lambda row: Span(row.node.alias, "bold"), 16, fitted=True),
            Column("KIND", lambda row: Span(row.entry.kind), 7),
            Column("BALANCE", lambda row: _signed(row.entry.change), 26, fitted=True),
            Column("HELD", lambda row: _signed(row.entry.held_change), 26, fitted=True),
            Column("WITH", lambda row: Span(self._peer(row.entry))),
            Column("TASK", lambda row: muted(short_id(row.entry.task_id or "")), 8),
        ]
        super().__init__(room, Table(columns, lambda row: (row.node.id, row.entry.seq)))
        self._depth = self.PAGE_ROWS
        self._has_older = False
        self._order = self.table.order
        self._watch: TaskWatch | None = None

    async def fetch(self) -> list[Posting] | None:
        """Load the first rows of the whole ledger, after filtering and sorting."""
        asked = self.search, self.table.order
        rows: list[Posting] = []
        async for posting in postings(self.network):
            if asked != (self.search, self.table.order):
                return None  # Whatever changed the question has asked for another load.
            if self.matches(posting):
                rows.append(posting)
            if len(rows) > self._depth and not self.table.order:
                break
            if len(rows) > 2 * self._depth:
                rows = self._first(rows, self._depth + 1)
        self._has_older = len(rows) > self._depth
        return self._first(rows, self._depth)

    def _first(self, rows: list[Posting], count: int) -> list[Posting]:
        """Keep the first `count` rows by the table's order, but leave them newest first."""
        kept = set(map(id, self.table.in_order(rows)[:count]))
        return [row for row in rows if id(row) in kept]

    def search_changed(self) -> None:
        super().search_changed()
        self.reload()

    def on_table_rearranged(self) -> None:
        if self.table.order != self._order:
            self._order = self.table.order
            self.reload()

    def _peer(self, entry: LedgerEntry) -> str:
        return (name_of(self.network, entry.peer) or entry.peer) if entry.peer else "the hub"

    def facts(self, row: Posting) -> Facts:
        entry = row.entry
        return {
            "Entry": f"{row.node.alias} · {entry.kind}",
            "What": _MEANINGS[entry.kind],
            "At": local_time(entry.at),
            "With": entry.peer and (name_of(self.network, entry.peer) or "a node elsewhere"),
            "AID": entry.peer,
            "Reference": entry.reference,
            "Task": entry.task_id,
        }

    def place(self) -> str:
        first, more = ("first", "more") if self.table.order else ("newest", "older")
        key = keyed("{ledger.older:]}")
        return f"the {first} {self._depth:,} · {key} {more}" if self._has_older else ""

    def notice(self, event: Event) -> None:
        if self._watch:
            self._watch.notice(event)

    def selection_changed(self) -> None:
        task_id = self.table.selected.entry.task_id if self.table.selected else None
        if task_id != (self._watch and self._watch.task_id):
            if self._watch:
                self._watch.close()
            changed = self.reader.update
            self._watch = TaskWatch(self, self.network, task_id, changed) if task_id else None
        super().selection_changed()

    def document(self) -> list[Block]:
        if (row := self.table.selected) is None:
            return super().document()
        blocks = self.fact_lines(row)[1:]
        if (watch := self._watch) is None:
            return blocks
        if (task := watch.task) is None:
            return [*blocks, note(watch.problem.message if watch.problem else LOADING)]
        skill = fact("Skill", *dotted(Span(safe_line(task.skill or "")), task_label(task)))
        return [*blocks, skill, receipt_fact(task, watch.receipt)]

    @view_action("enter", "task", "Go to the entry's task and its receipt", unless=_without_task)
    async def open_task(self) -> None:
        await self.room.show("tasks", self.row.entry.task_id)

    @action(
        "x",
        "export",
        "Save the whole ledger as CSV",
        needs=Need.MACHINE,
        unless=lambda view: view.closed_because(),
    )
    async def export(self) -> None:
        async def save(typed: Typed) -> None:
            path, count = await export(postings(self.network), typed["file"])
            entries = "1 entry" if count == 1 else f"{count:,} entries"
            tell(self.room, safe_line(f"Saved {entries} in {path}."))

        text = "Every entry of all your nodes here, whatever the filter, as CSV in a new file."
        field = ("File", Field(f"anet-ledger-{today()}.csv", id="file"))
        await Ask(self.room, "Export the ledger", text, field, answer=save).open()

    @view_action(
        "]",
        "older",
        "List more entries",
        unless=lambda view: None if view._has_older else "There are no more.",
    )
    def older(self) -> None:
        self._depth += self.PAGE_ROWS
        self.reload()
