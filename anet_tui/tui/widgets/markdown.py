"""Markdown as lines of styled text. Links show their address, and nothing can be clicked."""

from collections.abc import Iterable
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.theme import Theme

from anet_tui.formatting.safe_text import safe
from anet_tui.tui.widgets.spans import PALETTES, rich_style

_TONES = {
    "h1": "bold underline $accent",
    "h2": "bold $accent",
    "h3": "bold",
    "h4": "bold italic",
    "code": "$warning",
    "code_block": "",
    "block_quote": "italic $muted",
    "item.bullet": "$accent",
    "item.number": "$accent",
    "list": "",
    "hr": "$line",
    "link": "underline",
    "link_url": "$accent",
    "table.border": "$line",
    "table.header": "bold",
}
_DEEPEST_NESTING = 8


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 0, 0, 2))


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.show_edge = False
                for column in table.columns:
                    column.overflow = "fold"  # Rich would cut long cells short.
            yield table


class _Document(markdown.Markdown):
    elements = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }


def markdown_lines(text: str, width: int, theme: str) -> list[list[Segment]]:
    # With HTML on, `Vec<T>` would lose its `<T>`. An image is left as a link to it.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    parser.enable(["strikethrough", "table"]).disable("image")
    code_theme = "ansi_dark" if PALETTES[theme].dark else "ansi_light"
    document = _Document("", code_theme=code_theme, hyperlinks=False)
    document.parsed = parser.parse(safe(text))
    console = _console(theme)
    options = console.options.update(width=width, overflow="fold")
    if any(token.level > 2 * _DEEPEST_NESTING for token in document.parsed):
        # Indents that deep leave no room for the words.
        return console.render_lines(console.render_str(safe(text)), options, pad=False)
    _make_safe(document.parsed)
    lines = console.render_lines(document, options, pad=False)
    return lines[1:] if lines and not "".join(part.text for part in lines[0]).strip() else lines


def _make_safe(tokens: Iterable[Token]) -> None:
    """Filter the parsed tokens again, since parsing decodes `&#x202e;` and `%1B`."""
    for token in tokens:
        token.content = safe(token.content)
        if token.type == "softbreak":  # Agents mean their line breaks.
            token.type = "hardbreak"
        _make_safe(token.children or ())


@cache
def _console(theme: str) -> Console:
    styles = {f"markdown.{name}": rich_style(tone, theme) for name, tone in _TONES.items()}
    return Console(
        theme=Theme(styles), markup=False, emoji=False, highlight=False, legacy_windows=False
    )
