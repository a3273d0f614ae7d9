"""A pane over a list that the hub pages and filters, newest first."""

from datetime import datetime
from typing import Any, Protocol, TypeVar

from anet_tui.panes.base import LOADING
from anet_tui.panes.sending import SendingPane, without_nodes
from anet_tui.room.access import Need
from anet_tui.room.actions import action, keyed
from anet_tui.room.jobs import Coalesced, attempt
from anet_tui.room.network import is_fresh_start
from anet_tui.screens.room import Room
from anet_tui.widgets.table import Table
from hub.protocol import limits
from hub.protocol.errors import AnetError
from hub.protocol.events import Event


class _Listed(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def created_at(self) -> datetime: ...


Row = TypeVar("Row", bound=_Listed)


def page_place(page: int, has_older: bool, table: Table[Any]) -> str:
    """The hub pages by age, so another order holds within the page alone."""
    name = f"only page {page} is sorted" if table.sorted_by or table.descending else f"page {page}"
    places = [
        keyed("{paged.newer_page:[} newer") if page > 1 else "",
        name if page > 1 or has_older else "",
        keyed("{paged.older:]} older") if has_older else "",
    ]
    return " · ".join(filter(None, places))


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
        self._during_load: list[Row] | None = None
        self._reload = Coalesced(self, self._load, pause=0.1, paced=True)
        self._redraw_soon = Coalesced(self, self._draw_later, pause=0.1, paced=True)

    async def fetch(self, cursor: str | None) -> tuple[list[Row], str | None]:
        """A page that matches `self.search`, and the cursor of the next."""
        raise NotImplementedError

    def row_in(self, event: Event) -> Row | None:
        raise NotImplementedError

    def later(self, known: Row, heard: Row) -> Row:
        """Of two copies of a row, the later."""
        raise NotImplementedError

    def rows_for(self, page: list[Row]) -> list[Row]:
        """The rows to show for a page, which comes newest first."""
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

    def reveal(self, row: Row) -> None:
        """Put the cursor on a row that the user has just made."""
        if len(self._cursors) > 1:
            self.search_changed()
        self._rows = self._rows or {}
        self._take(row)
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
        elif not self.search and len(self._cursors) == 1:
            self._rows[row.id] = row

    async def _load(self) -> None:
        asked = (self.search, self._cursors[-1])
        heard = self._during_load = []
        try:
            rows, next_cursor = await self.fetch(self._cursors[-1])
        except AnetError as error:
            self._problem = error
            self.redraw()
            return
        finally:
            self._during_load = None
        if asked != (self.search, self._cursors[-1]):
            return  # Whatever changed the question has asked for another load.
        self._rows = {row.id: row for row in rows}
        self._has_older, self._problem = next_cursor is not None, None
        for row in heard:
            self._take(row)
        selected = self.table.selected
        self.redraw()
        if self._turned and selected and selected.id not in self._rows:
            self.table.top()
        self._turned = False

    def network_changed(self) -> None:
        self._redraw_soon.request()

    def on_table_rearranged(self) -> None:
        self._redraw_soon.request()

    async def _draw_later(self) -> None:
        self.redraw()  # Even when hidden: it trims the rows, and spares the key that returns.

    def redraw(self) -> None:
        if self._rows is None:
            self.show_rows([], self._problem.message if self._problem else LOADING)
            return
        rows = sorted(self._rows.values(), key=lambda row: row.created_at, reverse=True)
        if len(rows) > self.PAGE_ROWS:
            selected = self.table.selected
            under_cursor = [r for r in rows[self.PAGE_ROWS :] if selected and r.id == selected.id]
            rows, self._has_older = rows[: self.PAGE_ROWS] + under_cursor, True
            self._rows = {row.id: row for row in rows}
        empty = self.no_match() if self.search else keyed(self.EMPTY)
        if not self.search and (obstacle := without_nodes(self)):
            empty = f"No {self.TITLE.lower()} yet. {obstacle}"
        place = page_place(len(self._cursors), self._has_older, self.table)
        self.show_rows(self.rows_for(rows), empty, place)

    @action(
        "]",
        "older",
        "Show the next older page",
        needs=Need.NOTHING,
        unless=lambda pane: None if pane._has_older else "There is nothing older.",
        footer=False,
    )
    def older(self) -> None:
        async def turn() -> None:
            # Rows have come in since this page was loaded, so where it ends has moved.
            cursors, search = self._cursors, self.search
            _, cursor = await self.fetch(cursors[-1])
            if cursor and (self._cursors, self.search) == (cursors, search):
                self._turn_to([*cursors, cursor])

        attempt(self, turn)

    @action(
        "[",
        "newer",
        "Show the next newer page",
        needs=Need.NOTHING,
        unless=lambda pane: None if len(pane._cursors) > 1 else "This is the newest page.",
        footer=False,
    )
    def newer_page(self) -> None:
        self._turn_to(self._cursors[:-1])

    def _turn_to(self, cursors: list[str | None]) -> None:
        self._cursors, self._turned = cursors, True
        self._reload.request()
