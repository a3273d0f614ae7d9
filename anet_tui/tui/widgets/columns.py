"""A table's columns: what their cells say, how wide they are, and how they sort."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from rich.cells import cell_len, set_cell_size

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.widgets.spans import Ranked, Span
from hub.protocol.sorting import Rank, rank

Row = TypeVar("Row")

_GAP = 2
_LEAST_FLEXIBLE = 8


class Column(NamedTuple, Generic[Row]):
    title: str
    cell: Callable[[Row], Span]
    width: int | None = None
    """None takes the room that is left."""
    fitted: bool = False
    """Whether it shrinks to its widest cell."""
    shown_from: int = 0
    """The table's least width for it to appear."""
    lead: Callable[[Row], str] = lambda row: ""
    """Our own text before a cell, such as a tree's lines. Its spaces are kept."""

    def text(self, row: Row) -> Span:
        text, tone = self.cell(row)
        return Span(self.lead(row) + safe_line(text), tone)


class Grid(Generic[Row]):
    def __init__(self, columns: Sequence[Column[Row]]) -> None:
        self.widths: list[tuple[Column[Row], int]] = []
        self.margin = 0
        self._columns = columns
        self._widest: dict[int, int] = {}

    def shown_in(self, room: int) -> list[Column[Row]]:
        return [column for column in self._columns if room >= column.shown_from]

    def in_order(self, rows: Sequence[Row], title: str, descending: bool) -> Sequence[Row]:
        for column in self._columns:
            if title and column.title == title:
                cell = column.cell
                return sorted(rows, key=lambda row: rank_of(cell(row)), reverse=descending)
        return rows[::-1] if descending else rows

    def measure(self, room: int, margin: int, rows: Sequence[Row], whole: bool) -> None:
        """Set the widths. Unless `rows` is the `whole` list they only grow, to scroll steadily."""
        if whole:
            self._widest.clear()
        columns = self.shown_in(room)
        widths = [self._fixed_width(column, rows) for column in columns]
        spare = room - margin - 1 - sum(widths) - _GAP * (len(columns) - 1)  # A scrollbar.
        self.margin = margin
        self.widths = [
            (column, width or max(spare, _LEAST_FLEXIBLE))
            for column, width in zip(columns, widths, strict=True)
        ]

    def padded(self, cells: Sequence[Span]) -> Iterator[Span]:
        for (text, tone), (_, width) in zip(cells, self.widths, strict=True):
            yield Span(fit(text, width) + " " * _GAP, tone)

    def title_at(self, x: int) -> str | None:
        edge = self.margin
        for column, width in self.widths:
            edge += width + _GAP
            if x < edge and column.title:
                return column.title
        return None

    def _fixed_width(self, column: Column[Row], rows: Sequence[Row]) -> int:
        if not (column.fitted and column.width):
            return column.width or 0
        widest = self._widest.get(id(column), 1)
        if widest < column.width:
            texts = {column.title, *(column.text(row).text for row in rows)}
            widest = self._widest[id(column)] = max(widest, *map(cell_len, texts))
        return min(column.width, widest)


def fit(line: str, width: int) -> str:
    return (
        set_cell_size(line, width - 1) + "…"
        if cell_len(line) > width
        else set_cell_size(line, width)
    )


def rank_of(cell: Span) -> Rank:
    return rank(cell.rank if isinstance(cell, Ranked) else cell.text)
