"""A table's column: what its cells say, how wide it is, and how it sorts."""

import re
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from rich.cells import cell_len, set_cell_size

from anet_tui.room.spans import Ranked, Span
from anet_tui.safe_text import safe_line

Row = TypeVar("Row")

_NUMBER = re.compile(r"[+-]?\d[\d,]{0,30}")
_DIGITS = re.compile(r"\d+")
_GLYPH = re.compile(r"\W+")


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


def fit(line: str, width: int) -> str:
    return (
        set_cell_size(line, width - 1) + "…"
        if cell_len(line) > width
        else set_cell_size(line, width)
    )


def rank_of(cell: Span) -> tuple[int, float, str]:
    """Blanks, then numbers, then words, in which `gpu-9` comes before `gpu-10`."""
    if isinstance(cell, Ranked):
        return 1, cell.rank, ""
    if number := _NUMBER.fullmatch(cell.text.partition(" ")[0]):
        return 1, int(number[0].replace(",", "")), cell.text
    words = cell.text[glyph.end() :] if (glyph := _GLYPH.match(cell.text)) else cell.text
    return 2 if words else 0, 0, _DIGITS.sub(lambda run: run[0].zfill(20), words.casefold())
