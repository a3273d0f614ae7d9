"""The pieces of a document, and how each is broken into lines. All text is made safe here."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.text import Text

from anet_tui.formatting.safe_text import escape_invisible, safe, safe_line
from anet_tui.tui.widgets.long_text import Chopped, Lines
from anet_tui.tui.widgets.spans import Span, rich_style

Line = str | list[Segment]

FORMATTED_CHARACTERS = 100_000
"""Longer text is shown as it was written, and wrapped at the edge rather than between words."""

_NO_LEAD = Span("")
_DIFF_TONES = {"+": "$success", "-": "$error", "@": "$accent"}


@dataclass(frozen=True)
class Plain:
    text: str

    def lines(self, width: int, theme: str) -> Lines[Line]:
        text = safe(self.text).expandtabs()
        if len(text) > FORMATTED_CHARACTERS:
            return Chopped(text, width)
        return [part for line in text.removesuffix("\n").split("\n") for part in _wrap(line, width)]


@dataclass(frozen=True)
class Prose:
    """Text rendered as Markdown."""

    text: str

    def lines(self, width: int, theme: str) -> Lines[Line]:
        if len(self.text) > FORMATTED_CHARACTERS:
            return Plain(self.text).lines(width, theme)
        from anet_tui.tui.widgets.markdown import markdown_lines

        return markdown_lines(self.text, width, theme)


@dataclass(frozen=True)
class Styled:
    """A short paragraph. `lead` starts its first line, and the others hang beside it."""

    spans: tuple[Span, ...]
    lead: Span = _NO_LEAD
    one_line: bool = False
    """Whether it ends in an ellipsis rather than wrap."""

    def lines(self, width: int, theme: str) -> Sequence[Line]:
        text = Text.assemble(*((safe(text), rich_style(tone, theme)) for text, tone in self.spans))
        lead = Segment(safe(self.lead.text), rich_style(self.lead.tone, theme))
        indent = Segment(" " * lead.cell_length)
        room = max(2, width - lead.cell_length)
        if self.one_line:
            text.truncate(room, overflow="ellipsis")
        wrapped = text.wrap(_console(), room, overflow="fold")
        return [
            [indent if number else lead, *line.render(_console())]
            for number, line in enumerate(wrapped)
        ]


@dataclass(frozen=True)
class Heading:
    title: str
    tone: str = "bold $accent"

    def lines(self, width: int, theme: str) -> Sequence[Line]:
        title = Segment(f"{safe(self.title)} ", rich_style(self.tone, theme))
        return [[title, Segment("─" * (width - title.cell_length), rich_style("$line", theme))]]


@dataclass(frozen=True)
class Exact:
    """Text for the user to review. Every character shows, behind a margin that it cannot fake."""

    text: str
    form: Literal["code", "diff", "prose"] = "code"

    def lines(self, width: int, theme: str) -> Sequence[Line]:
        begins, goes_on = (Segment(mark, rich_style("$muted", theme)) for mark in ("│ ", "↳ "))
        text = escape_invisible(self.text).removesuffix("\n")
        split = _wrap if self.form == "prose" and len(text) <= FORMATTED_CHARACTERS else Chopped
        tones = _DIFF_TONES if self.form == "diff" else {}
        return [
            [goes_on if n else begins, Segment(part, rich_style(tones.get(line[:1], ""), theme))]
            for line in text.split("\n")
            for n, part in enumerate(split(line.expandtabs(), width - begins.cell_length))
        ]


@dataclass(frozen=True)
class Fold:
    """One line, which a `Reader` opens on a click or a key."""

    key: Hashable
    lead: Span
    title: str
    body: str
    is_open: bool = False

    def lines(self, width: int, theme: str) -> Sequence[Line]:
        lead = Span(f"{'▾' if self.is_open else '▸'} {self.lead.text}", self.lead.tone)
        if not self.is_open:
            return Styled((Span(safe_line(self.title)),), lead, one_line=True).lines(width, theme)
        body = Span(f"\n{self.body.rstrip()}" if self.body.strip() else "", "$muted")
        return Styled((Span(self.title), body), lead).lines(width, theme)


Block = Plain | Prose | Styled | Heading | Exact | Fold

GAP = Plain("")


def note(text: str, tone: str = "$muted") -> Styled:
    return Styled((Span(text, tone),))


def fact(name: str, *value: Span) -> Styled:
    return Styled(value, Span(f"{name:<10}", "$muted"))


@cache
def _console() -> Console:
    return Console(color_system=None)


def _wrap(line: str, width: int) -> Sequence[str]:
    if cell_len(line) <= width:
        return [line]
    return [part.plain for part in Text(line).wrap(_console(), width, overflow="fold")]
