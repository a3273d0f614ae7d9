"""A pane with a list, the detail of its selected row, and a filter."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic

from textual.app import ComposeResult
from textual.containers import Container
from textual.widget import Widget

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action, keyed, view_action
from anet_tui.tui.input.external_editor import page
from anet_tui.tui.panes.base.pane import FilterField, Pane
from anet_tui.tui.widgets.blocks import Block
from anet_tui.tui.widgets.notice import copy_text
from anet_tui.tui.widgets.reader import Reader
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, dotted
from anet_tui.tui.widgets.table import Row, Table

LOADING = "Loading…"


def _without_text(pane: "ListPane[Any]") -> str | None:
    return None if pane.table.rows else "Nothing is selected."


def _in_list(pane: "ListPane[Any]") -> bool:
    return pane.screen.focused is pane.table


def _sorts(pane: "ListPane[Any]") -> bool:
    return _in_list(pane) and bool(pane.table.sortable)


def _marks(pane: "ListPane[Any]") -> bool:
    return _in_list(pane) and pane.MARKS


class ListPane(Pane, Generic[Row]):
    TITLE: str
    MARKS = False
    """Whether any of its actions takes several rows."""

    def __init__(self, room: Room, table: Table[Row]) -> None:
        super().__init__(room)
        self.table = table
        table.id = "list"
        table.add_class("box")
        self.reader = Reader(self.document, id="detail", classes="box")
        self.search = str(self.bookmark.get("filter", ""))
        table.wanted = self.bookmark.get("row")
        table.sorted_by = str(self.bookmark.get("sorted_by", ""))
        table.descending = bool(self.bookmark.get("descending"))
        self._place = ""
        self._framed: object = None
        self._filter_field = FilterField(self)

    def compose(self) -> ComposeResult:
        yield Container(self.table, self.compose_detail(), id="boxes")
        yield self._filter_field

    def bookmarks(self) -> dict[str, dict[str, Any]]:
        table = self.table
        order = {"sorted_by": table.sorted_by, "descending": table.descending}
        return {type(self).__name__: {"row": table.bookmark, "filter": self.search, **order}}

    def catch_up(self) -> None:
        super().catch_up()
        self._frame()

    def text(self) -> str:
        """Return the text to copy or to open in the pager."""
        return self.reader.text

    def use_text(self, use: Callable[[str], None]) -> None:
        self.selection_changed()  # The key may have been typed right behind a move.
        use(self.text())

    def compose_detail(self) -> Widget:
        return self.reader

    def document(self) -> Sequence[Block]:
        """Return the blocks that the detail reader shows."""
        raise NotImplementedError

    def selection_changed(self) -> None:
        """Update the detail, since the cursor may be on another row."""
        raise NotImplementedError

    def search_changed(self) -> None:
        raise NotImplementedError

    @property
    def row(self) -> Row:
        assert self.table.selected, "the action's `when` or `unless` rules this out"
        return self.table.selected

    @property
    def chosen(self) -> list[Row]:
        """The marked rows, or else the selected one."""
        return self.table.marked or list(self.table.rows[self.table.cursor :][:1])

    @property
    def zoomed(self) -> bool:
        return self.has_class("-zoomed")

    @property
    def roomy(self) -> bool:
        """Whether the reader has the pane's whole height."""
        return self.zoomed or self.screen.has_class("-wide")

    def enter(self, subject: object = None) -> None:
        if subject is not None:
            self.remove_class("-zoomed")
            self.filter_by("")
        self.take_focus(self.reader if self.zoomed else self.table)

    def show_rows(self, rows: Sequence[Row], empty: str, place: str = "") -> None:
        self.table.show(rows, empty)
        self._place = place
        self._frame()
        self.selection_changed()
        self.refresh_bindings()

    def _frame(self) -> None:
        table, marked = self.table, len(self.table.marked)
        order = f"{'↓' if table.descending else '↑'} {table.sorted_by or 'reversed'}"
        title = dotted(
            Span(self.TITLE),
            Span(f"/{safe_line(self.search)}", "$warning") if self.search else None,
            Span(order) if table.sorted_by or table.descending else None,
            Span(f"{marked:,} marked", "$warning") if marked else None,
        )
        stale = Span("out of date", "bold $error") if self.network.problem else None
        place = dotted(stale, Span(self._place) if self._place else None)
        if (title, place) != self._framed:
            self._framed = (title, place)
            table.border_title = content(*title)
            table.border_subtitle = content(*place) if place else None

    def on_table_rearranged(self) -> None:
        self._frame()
        self.refresh_bindings()

    def no_match(self) -> str:
        advice = keyed("Press {list.back:escape} to clear the filter.")
        return f"Nothing matches /{self.search}. {advice}"

    def filter_by(self, search: str) -> None:
        if search.strip() != self.search:
            self.search = search.strip()
            self.search_changed()

    def on_table_moved(self) -> None:
        self.selection_changed()
        self.refresh_bindings()

    def zoom(self) -> None:
        self.table.set_marks(self.table.rows, marked=False)  # Out of sight, they would surprise.
        self.add_class("-zoomed")
        self.take_focus(self.reader)
        self.selection_changed()

    @view_action(
        "escape",
        "back",
        "Return to the list; then clear the marks, then the filter",
        when=lambda pane: pane.search or pane.table.marked or pane.screen.focused is pane.reader,
        essential=True,
    )
    def back(self) -> None:
        if self.screen.focused is self.table and self.table.marked:
            self.table.set_marks(self.table.rows, marked=False)
        elif self.screen.focused is self.table:
            self.filter_by("")
        self.remove_class("-zoomed")
        self.take_focus(self.table)

    @view_action(
        "/",
        "filter",
        "Filter the list as you type",
        when=lambda pane: not pane.has_class("-zoomed") and not pane.has_class("-welcoming"),
    )
    def start_filter(self) -> None:
        self._filter_field.value = self.search
        self._filter_field.display = True
        self.take_focus(self._filter_field)

    @view_action(">", "sort", "Sort by the next column", when=_sorts, footer=False)
    def sort(self) -> None:
        titles, current = ["", *self.table.sortable, ""], self.table.sorted_by
        self.table.sort(titles[titles.index(current) + 1] if current in titles else "")

    @view_action("<", "reverse", "Reverse the order", when=_sorts, footer=False)
    def reverse(self) -> None:
        self.table.sort(self.table.sorted_by, not self.table.descending)

    @view_action(
        "space", "mark", "Mark the row, to act on several", when=_marks, unless=_without_text
    )
    def mark(self) -> None:
        row = self.table.rows[self.table.cursor]
        self.table.set_marks([row], marked=not self.table.is_marked(row))
        self.table.down()

    @view_action(
        "*",
        "mark all",
        "Mark every listed row, or none",
        when=_marks,
        unless=_without_text,
        footer=False,
    )
    def mark_all(self) -> None:
        self.table.set_marks(self.table.rows, marked=len(self.table.marked) < len(self.table.rows))

    @view_action(
        "y", "copy", "Copy the result, or else the detail", unless=_without_text, footer=False
    )
    def copy(self) -> None:
        self.use_text(partial(copy_text, self))

    @action(
        "v", "pager", "Read that in $PAGER", needs=Need.MACHINE, unless=_without_text, footer=False
    )
    def open_pager(self) -> None:
        self.use_text(partial(page, self.app))
