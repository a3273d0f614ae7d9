"""A list of rows whose cursor stays on its row. Only what is on screen is ever formatted."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.input.actions import perform_enter
from anet_tui.tui.input.app_protocol import app_of
from anet_tui.tui.widgets.columns import Column, Grid, Row
from anet_tui.tui.widgets.navigable import Navigable
from anet_tui.tui.widgets.spans import PALETTES, Span, muted, rich_style

__all__ = ["Column", "Row", "Table"]

_TALLEST = 200
"""Beyond any screen, so that rows which come and go past it need no new layout."""
_MEASURED_BEYOND_VIEW = 20


class Table(Navigable, Generic[Row]):
    class Moved(Message):
        """The cursor is on another row, or on none."""

    class Rearranged(Message):
        """The order or the marks have changed."""

    def __init__(
        self,
        columns: Sequence[Column[Row]],
        key: Callable[[Row], object],
        *,
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.rows: Sequence[Row] = []
        self.cursor = 0
        self.cursor_needs_focus = False
        """Where several lists stand together."""
        self.sorted_by = ""
        """A column's title. Without one, rows keep the order that they are given in."""
        self.descending = False
        self.wanted: str | None = None
        """The key of the row to start on, as text."""
        self._given: Sequence[Row] = []
        self._marks: set[object] = set()
        self._measured = range(0)
        self._grid = Grid(columns)
        self._key = key
        self._heading = int(any(column.title for column in columns))
        self._placeholder = ""
        self._measured_at: int | None = None
        self._drawn: dict[int, list[Span]] = {}

    @property
    def selected(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def bookmark(self) -> str | None:
        return str(self._selected_key()) if self.rows else self.wanted

    @property
    def marked(self) -> list[Row]:
        return [row for row in self.rows if self.is_marked(row)] if self._marks else []

    @property
    def sortable(self) -> list[str]:
        """The titles of the columns in view."""
        return [column.title for column in self._grid.shown_in(self.size.width) if column.title]

    @property
    def order(self) -> tuple[str, bool] | None:
        """The column and whether it is reversed, unless rows keep the order that they come in."""
        return (self.sorted_by, self.descending) if self.sorted_by or self.descending else None

    def in_order(self, rows: Sequence[Row]) -> Sequence[Row]:
        return self._grid.in_order(rows, self.sorted_by, self.descending)

    def is_marked(self, row: Row) -> bool:
        return self._key(row) in self._marks

    def set_marks(self, rows: Iterable[Row], marked: bool) -> None:
        keys = set(map(self._key, rows))
        self._marks = self._marks | keys if marked else self._marks - keys
        self._rearrange()

    def sort(self, title: str, descending: bool = False) -> None:
        self.sorted_by, self.descending = title, descending
        self._rearrange()

    def _rearrange(self) -> None:
        self.show(self._given, self._placeholder)
        self.post_message(self.Rearranged())

    def on_mount(self) -> None:
        self.set_interval(1, self._redraw_times)

    async def _redraw_times(self) -> None:
        await app_of(self).input_priority.between_keys()
        self._redraw_changed_cells()

    def show(self, rows: Sequence[Row], placeholder: str = "") -> None:
        before, old_place, old_count = self._selected_key(), self.cursor, len(self.rows)
        self._given, self._placeholder = rows, placeholder
        self.rows = rows = self.in_order(rows)
        if self._marks:  # A row that is out of the list must never be acted on.
            self._marks &= set(map(self._key, rows))
        place = self._find(before)
        if rows and self.wanted is not None:
            keys = [str(self._key(row)) for row in rows]
            place, self.wanted = keys.index(self.wanted) if self.wanted in keys else place, None
        self.cursor = max(0, min(old_place, len(rows) - 1)) if place is None else place
        self.virtual_size = Size(0, len(rows) + self._heading)
        self.styles.height = min(max(len(rows), 1), _TALLEST) + self._heading + self.gutter.height
        self._measured_at = None
        if self.cursor != old_place:
            # At the top, new rows come into view; further down, the view stays on its rows.
            self._scroll(self.scroll_offset.y and self.scroll_offset.y + self.cursor - old_place)
        if self._selected_key() != before:
            self.post_message(self.Moved())
        if (self.cursor, len(rows)) == (old_place, old_count) and self._keeps_its_columns():
            self._redraw_changed_cells()
        else:
            self.refresh()

    def _keeps_its_columns(self) -> bool:
        if not (self.rows and self._drawn and self.is_on_screen):
            return False
        before = self._grid.widths, self._grid.margin
        self._measure()
        return before == (self._grid.widths, self._grid.margin)

    def select(self, key: object) -> None:
        if (place := self._find(key)) is not None:
            self.move_to(place)

    def move_to(self, place: int) -> None:
        place = max(0, min(place, len(self.rows) - 1))
        if place != self.cursor:
            for changed in (self.cursor, place):
                self.refresh_line(changed + self._heading)
            self.cursor = place
            self.post_message(self.Moved())
        self._scroll(self.scroll_offset.y)

    def move_by(self, rows: int = 0, pages: int = 0) -> None:
        self.move_to(self.cursor + rows + pages * self._page)

    def on_click(self, event: events.Click) -> None:
        if (point := event.get_content_offset(self)) is None:
            return
        if point.y < self._heading:
            if title := self._grid.title_at(point.x):
                self.sort(title, title == self.sorted_by and not self.descending)
        elif (place := self._place(point.y)) < len(self.rows):
            self.move_to(place)
            if event.chain == 2:
                self.app.call_later(perform_enter, self.screen)

    @property
    def _margin(self) -> int:
        """The width of the left margin, which holds the cursor and the marks."""
        return 3 if self._marks else 1

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.refresh()

    def on_resize(self) -> None:
        self._drawn = {y: spans for y, spans in self._drawn.items() if y < self.size.height}
        self._scroll(self.scroll_offset.y)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Working these out for each line would double a frame's cost.
        self._base, self._theme = self.rich_style, self.app.theme
        self._room = self.scrollable_content_region.width
        if self._measured_at != self.size.width or self.scroll_offset.y not in self._measured:
            self._measure()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        spans = self._drawn[y] = self._spans(y)
        base, theme = self._base, self._theme
        if self.rows and y >= self._heading and self._has_cursor(self._place(y)):
            if self.app.no_color or PALETTES[theme].colours["cursor"] == "default":
                spans = [spans[0], *(Span(text, "reverse") for text, _ in spans[1:])]
            else:
                base += rich_style("on $cursor", theme)
        segments = [Segment(text, base + rich_style(tone, theme)) for text, tone in spans]
        return Strip(Segment.simplify(segments)).adjust_cell_length(self._room, base)

    def _spans(self, y: int) -> list[Span]:
        if not self.rows:
            return [muted(f" {safe_line(self._placeholder)}")] if y == 0 else []
        if y < self._heading:
            titles = (column.title for column, _ in self._grid.widths)
            cells = [
                Span(t, "bold $accent" if t == self.sorted_by else "bold $muted") for t in titles
            ]
            mark = ""
        elif (place := self._place(y)) < len(self.rows):
            cells = [column.text(self.rows[place]) for column, _ in self._grid.widths]
            mark = "▌" if self._has_cursor(place) else " "
            mark += "◆" if self._marks and self.is_marked(self.rows[place]) else ""
        else:
            return []
        return [Span(mark.ljust(self._margin), "$accent"), *self._grid.padded(cells)]

    def _measure(self) -> None:
        self._measured_at = self.size.width
        top, beyond = self.scroll_offset.y, _MEASURED_BEYOND_VIEW
        self._measured = range(max(0, top - beyond), top + beyond)
        near = self.rows[self._measured.start : self._measured.stop + self._page]
        self._grid.measure(self._measured_at, self._margin, near, len(near) == len(self.rows))

    def _redraw_changed_cells(self) -> None:
        if self.is_on_screen:
            for y, drawn in self._drawn.items():
                x = 0
                for old, new in zip(drawn, self._spans(y), strict=False):
                    width = cell_len(old.text)
                    if old != new:
                        self.refresh(Region(x, y, width, 1))
                    x += width

    @property
    def _page(self) -> int:
        return max(1, self.size.height - self._heading)

    def _scroll(self, top: int) -> None:
        """Scroll to `top`, or as near to it as keeps the cursor in view."""
        top = min(max(top, self.cursor - self._page + 1), self.cursor)
        self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self.vertical_scrollbar.position = self.scroll_y  # Even if it is about to appear.

    def _has_cursor(self, place: int) -> bool:
        return place == self.cursor and (self.has_focus or not self.cursor_needs_focus)

    def _place(self, y: int) -> int:
        return self.scroll_offset.y + y - self._heading

    def _selected_key(self) -> object:
        return self._key(self.rows[self.cursor]) if self.rows else None

    def _find(self, key: object) -> int | None:
        return next((place for place, row in enumerate(self.rows) if self._key(row) == key), None)
