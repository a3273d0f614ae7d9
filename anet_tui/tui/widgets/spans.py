"""Styled text that is never markup."""

import re
from functools import cache
from string import Template
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.content import Content
from textual.filter import LineFilter

from anet_tui.formatting.safe_text import safe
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

_SYMBOL = "[\u00a9\u00ae\u203c-\u2bff\U0001f000-\U0001faff]"
_STYLE = "[\ufe0f\U0001f3fb-\U0001f3ff]"  # In colour, or with a skin tone.
_STYLED = re.compile(_STYLE)
_EMOJI = re.compile(f"[0-9#*]\ufe0f\u20e3|{_SYMBOL}{_STYLE}?(?:\u200d{_SYMBOL}{_STYLE}?)*")


def muted(text: str) -> Span:
    return Span(text, "$muted")


def dotted(*spans: Span | None) -> tuple[Span, ...]:
    """Join the spans with a dot between them, skipping None."""
    return tuple(part for span in spans if span for part in (DOT, span))[1:]


def content(*spans: Span) -> Content:
    return Content.assemble(*((safe(text), tone) if tone else safe(text) for text, tone in spans))


@cache
def rich_style(tone: str, theme: str) -> Style:
    return Style.parse(Template(tone).substitute(PALETTES[theme].colours))


def _with_simple_emoji(text: str) -> str:
    """Replace each composed emoji with its first part, whose width all terminals agree on."""
    simple = _EMOJI.sub(lambda found: set_cell_size(found[0][0], cell_len(found[0])), text)
    return simple if cell_len(simple) == cell_len(text) else text  # A stray joiner misleads.


class SafeLines(LineFilter):
    """A final filter that makes every drawn line safe, also those of Textual's own widgets."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            segment
            if (text := segment.text).isprintable() and (text.isascii() or not _STYLED.search(text))
            else Segment(_with_simple_emoji(safe(text)), segment.style)
            for segment in segments
        ]
