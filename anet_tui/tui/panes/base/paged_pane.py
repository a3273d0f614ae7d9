"""A pane over a list that the hub pages, filters and sorts."""

import asyncio
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Protocol, TypeVar

from anet_tui.tui.input.actions import keyed, view_action
from anet_tui.tui.panes.base.list_pane import LOADING
from anet_tui.tui.panes.base.sending_pane import SendingPane, without_nodes
from anet_tui.tui.state.jobs import Coalesced, attempt
from anet_tui.tui.state.network import is_fresh_start
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.table import Table
from hub.protocol import limits
from hub.protocol.errors import AnetError
from hub.protocol.events import Event


class _Listed(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def created_at(self) -> datetime: ...


_REST_PER_SORT = 5
"""A sort has the hub visit every row, so events may keep it at that for a fifth of the time."""

Row = TypeVar("Row", bound=_Listed)


def page_place(page: int, has_older: bool, table: Table[Any]) -> str:
    back, on = ("previous", "next") if table.order else ("newer", "older")
    places = [
        keyed("{paged.newer_page:[} ") + back if page > 1 else "",
        f"page {page}" if page > 1 or has_older else "",
        keyed("{paged.older:]} ") + on if has_older else "",
    ]
    return " · ".join(filter(None, places))


def hub_order(table: Table[Any], sorts: Mapping[str, str]) -> dict[str, object]:
    """Convert a table's order to query fields. `sorts` has the hub's name for each column."""
    return {"sort": sorts.get(table.sorted_by), "reverse": table.descending}


class PagedPane(SendingPane[Row]):
    PAGE_ROWS = limits.PAGE_ROWS
    EMPTY: str

    def __init__(self, room: Room, table: Table[Row]) -> None:
        super().__init__(room, table)
        self._rows: dict[str, Row] | None = None
        self._problem: AnetError | None = None
        self._cursors: list[str | None] = [None]
        """Where each page begins, up to the one shown."""
        self._has_older = False
        self._turned = False
        self._order = table.order
        self._next_cursor: str | None = None
        self._revealed: str | None = None
        self._load_seconds = 0.0
        self._sort_again = Coalesced(self, self._rest_and_reload)
        self._during_load: list[Row] | None = None
        self._reload = Coalesced(self, self._load, pause=0.1, paced=True)
        self._redraw_soon = Coalesced(self, self._draw_later, pause=0.1, paced=True)

    async def fetch(self, cursor: str | None) -> tuple[list[Row], str | None]:
        """Load a page that matches `self.search` in the table's order, and the next cursor."""
        raise NotImplementedError

    def page_query(self, cursor: str | None, sorts: Mapping[str, str]) -> dict[str, object]:
        """Return the fields of a request for a page. `sorts` is as for `hub_order`."""
        page = {"search": self.search or None, "limit": self.PAGE_ROWS, "cursor": cursor}
        return {**page, **hub_order(self.table, sorts)}

    def row_in(self, event: Event) -> Row | None:
        raise NotImplementedError

    def later(self, known: Row, heard: Row) -> Row:
        """Return the newer of two copies of a row."""
        raise NotImplementedError

    def rows_for(self, page: list[Row]) -> list[Row]:
        """Return the rows to show for a page, which is given newest first."""
        return page

    @property
    def at_newest(self) -> bool:
        return len(self._cursors) == 1

    def on_mount(self) -> None:
        self.redraw()
        self._reload.request()

    def notice(self, event: Event) -> None:
        if row := self.row_in(event):
            self._take(row)
            self._redraw_soon.request()
        if is_fresh_start(event) or (row and self.search):  # Only the hub knows what matches.
            self._reload.request()
        elif row and self._order:
            self._sort_again.request()

    def reveal(self, row: Row) -> None:
        """Put the cursor on a row that the user has just made."""
        if len(self._cursors) > 1:
            self.search_changed()
        self._rows = self._rows or {}
        self._take(row)
        self._rows.setdefault(row.id, row)
        self._revealed = row.id
        self.redraw()
        self.table.select(row.id)
        self.selection_changed()

    def search_changed(self) -> None:
        self._turn_to([None])

    def _take(self, row: Row) -> None:
        if self._during_load is not None:
            self._during_load.append(row)
        if self._rows is None:
            return
        if known := self._rows.get(row.id):
            self._rows[row.id] = self.later(known, row)
        elif not (self.search or self._order) and self.at_newest:
            self._rows[row.id] = row

    async def _rest_and_reload(self) -> None:
        await asyncio.sleep(self._load_seconds * _REST_PER_SORT)
        self._reload.request()

    async def _load(self) -> None:
        asked, began = (self.search, self.table.order, self._cursors[-1]), time.monotonic()
        heard = self._during_load = []
        try:
            rows, next_cursor = await self.fetch(self._cursors[-1])
        except AnetError as error:
            self._problem = error
            self.redraw()
            return
        finally:
            self._during_load, self._load_seconds = None, time.monotonic() - began
        if asked != (self.search, self.table.order, self._cursors[-1]):
            return  # Whatever changed the question has asked for another load.
        self._rows = {row.id: row for row in rows}
        self._next_cursor = next_cursor
        self._has_older, self._problem = next_cursor is not None, None
        for row in heard:
            self._take(row)
        selected, turned, self._turned = self.table.selected, self._turned, False
        same_list = not (turned or self.search)
        if self._order and selected and (selected.id == self._revealed or same_list):
            self._rows.setdefault(selected.id, selected)  # Or the next key would meet another row.
        self._revealed = None
        self.redraw()
        if turned and selected and selected.id not in self._rows:
            self.table.top()

    def network_changed(self) -> None:
        self._redraw_soon.request()

    def on_table_rearranged(self) -> None:
        if self.table.order != self._order:
            self._order, self._revealed = self.table.order, None
            self._turn_to([None])
        self._redraw_soon.request()

    async def _draw_later(self) -> None:
        self.redraw()  # Even when hidden: it trims the rows, and spares the key that returns.

    def redraw(self) -> None:
        if self._rows is None:
            self.show_rows([], self._problem.message if self._problem else LOADING)
            return
        rows = sorted(self._rows.values(), key=lambda row: row.created_at, reverse=True)
        if len(rows) > self.PAGE_ROWS and not self._order:
            selected = self.table.selected
            under_cursor = [r for r in rows[self.PAGE_ROWS :] if selected and r.id == selected.id]
            rows, self._has_older = rows[: self.PAGE_ROWS] + under_cursor, True
            self._rows = {row.id: row for row in rows}
        empty = self.no_match() if self.search else keyed(self.EMPTY)
        if not self.search and (obstacle := without_nodes(self)):
            empty = f"No {self.TITLE.lower()} yet. {obstacle}"
        place = page_place(len(self._cursors), self._has_older, self.table)
        if self._order and self._turned:
            place = self._problem.message if self._problem else "sorting…"
        self.show_rows(self.rows_for(rows), empty, place)

    @view_action(
        "]",
        "older",
        "Show the next page",
        unless=lambda pane: None if pane._has_older else "This is the last page.",
        footer=False,
    )
    def older(self) -> None:
        async def turn() -> None:
            # Rows have come in since this page was loaded, so where it ends has moved.
            cursors, search = self._cursors, self.search
            _, cursor = await self.fetch(cursors[-1])
            if cursor and (self._cursors, self.search) == (cursors, search):
                self._turn_to([*cursors, cursor])

        if not self._order:
            attempt(self, turn)
        elif not self._turned:
            self._turn_to([*self._cursors, self._next_cursor])

    @view_action(
        "[",
        "newer",
        "Show the previous page",
        unless=lambda pane: None if len(pane._cursors) > 1 else "This is the first page.",
        footer=False,
    )
    def newer_page(self) -> None:
        self._turn_to(self._cursors[:-1])

    def _turn_to(self, cursors: list[str | None]) -> None:
        self._cursors, self._turned = cursors, True
        self._reload.request()
