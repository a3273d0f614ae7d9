"""Styled text that is never markup."""

from functools import cache
from string import Template
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.content import Content
from textual.filter import LineFilter

from anet_tui.safe_text import safe
from themes.loader import Palette, shipped


class Span(NamedTuple):
    text: str
    tone: str = ""
    """Attributes and theme colours, such as `bold $accent`."""


class Ranked(Span):
    """A cell that sorts by a number that its text does not show plainly."""

    rank: float


def ranked(span: Span, rank: float) -> Ranked:
    cell = Ranked(*span)
    cell.rank = rank
    return cell


PALETTES: dict[str, Palette] = dict(shipped())
"""By name, the user's own included."""

DOT = Span(" · ", "$muted")


def muted(text: str) -> Span:
    return Span(text, "$muted")


def dotted(*spans: Span | None) -> tuple[Span, ...]:
    """The spans that are there, with a dot between them."""
    return tuple(part for span in spans if span for part in (DOT, span))[1:]


def content(*spans: Span) -> Content:
    return Content.assemble(*((safe(text), tone) if tone else safe(text) for text, tone in spans))


@cache
def rich_style(tone: str, theme: str) -> Style:
    return Style.parse(Template(tone).substitute(PALETTES[theme].colours))


class SafeLines(LineFilter):
    """Covers what Textual's own widgets draw unaided, such as text pasted into a field."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            segment if segment.text.isprintable() else Segment(safe(segment.text), segment.style)
            for segment in segments
        ]
