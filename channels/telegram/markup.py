"""Turn Markdown into plain text with styled spans, in parts that fit Telegram's messages."""

import contextlib
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from channels.platform import Part

_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(
    ["strikethrough", "table"]
)
_INLINE = {"strong": "bold", "em": "italic", "s": "strikethrough"}
_WEB_ADDRESS = re.compile(r"https?://[\w-]+(\.[\w-]+)+\S{0,500}")
_DEEPEST = 90
LONGEST = 4096
"""In UTF-16 units, which is the stricter way to count."""
MOST_ENTITIES = 100


class TelegramSpan(NamedTuple):
    """A styled range of text, with offsets in code points."""

    start: int
    end: int
    style: str
    argument: str | None = None
    """A link's address, or the language of a block of code."""


def render(markdown: str) -> tuple[str, list[TelegramSpan]]:
    tokens = _PARSER.parse(markdown)
    if any(token.level > _DEEPEST for token in tokens):  # The parser drops what lies deeper.
        return markdown, []
    page = _Page()
    try:
        page.blocks(SyntaxTreeNode(tokens).children, "\n\n")
    except RecursionError:
        return markdown, []
    text = "".join(page.pieces)
    return (text, sorted(page.spans, key=lambda span: span[:2])) if text.strip() else (markdown, [])


class _Page:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.spans: list[TelegramSpan] = []
        self._length = 0
        self._indent = ""
        self._quoted = False
        self._open: list[TelegramSpan] = []

    def blocks(self, nodes: Sequence[SyntaxTreeNode], gap: str) -> None:
        for number, node in enumerate(nodes):
            if number:
                self._write(gap)
                if node.type in ("paragraph", "bullet_list", "ordered_list"):
                    self._write(self._indent)
            self._block(node)

    def _block(self, node: SyntaxTreeNode) -> None:
        match node.type:
            case "fence" | "code_block":
                language = next(iter(node.info.split()), None)
                self._code(node.content.removesuffix("\n"), "pre", language)
            case "table":
                self._code(_aligned(node), "pre")
            case "heading":
                with self._styled("bold"):
                    self._inline(node)
            case "bullet_list" | "ordered_list":
                self._list(node)
            case "blockquote":
                start, nested, self._quoted = self._length, self._quoted, True
                self.blocks(node.children, "\n\n")
                if not nested:  # Telegram has one level.
                    self._end(TelegramSpan(start, start, "blockquote"))
                self._quoted = nested
            case "hr":
                self._write("———")
            case _:
                self._inline(node)

    def _list(self, node: SyntaxTreeNode) -> None:
        outer = self._indent
        for number, item in enumerate(node.children):
            marker = f"{int(node.attrs.get('start', 1)) + number}." if item.info else "•"
            self._write(f"\n{outer}" * bool(number) + f"{marker} ")
            self._indent = f"{outer}    "
            self.blocks(item.children, "\n")
        self._indent = outer

    def _inline(self, parent: SyntaxTreeNode) -> None:
        for node in parent.children:
            if node.type in _INLINE:
                with self._styled(_INLINE[node.type]):
                    self._inline(node)
            elif node.type in ("link", "image"):
                self._link(node)
            elif node.type == "code_inline":
                self._code(node.content, "code")
            elif node.type in ("softbreak", "hardbreak"):
                self._write(f"\n{self._indent}")
            elif node.children:
                self._inline(node)
            else:
                self._write(node.content)

    def _link(self, node: SyntaxTreeNode) -> None:
        """Write a link. Show a non-web address as text, since Telegram would drop it."""
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        has_words = any(part.type == "text" and part.content.strip() for part in node.walk())
        if node.markup == "autolink":
            self._inline(node)
        elif has_words and _WEB_ADDRESS.fullmatch(address):
            with self._styled("text_link", address):
                self._inline(node)
        else:
            self._inline(node)
            self._write(f" ({address})" if address else "")

    def _code(self, text: str, style: str, language: str | None = None) -> None:
        """Write code, suspending the open styles, which must not overlap it."""
        for span in self._open:
            self._end(span)
        start = self._length
        self._write(text)
        self._end(TelegramSpan(start, start, style, language))
        self._open = [span._replace(start=self._length) for span in self._open]

    @contextlib.contextmanager
    def _styled(self, style: str, argument: str | None = None) -> Iterator[None]:
        if any(span.style == style for span in self._open):
            yield
            return
        self._open.append(TelegramSpan(self._length, self._length, style, argument))
        yield
        self._end(self._open.pop())

    def _end(self, span: TelegramSpan) -> None:
        if span.start < self._length:
            self.spans.append(span._replace(end=self._length))

    def _write(self, text: str) -> None:
        self.pieces.append(text)
        self._length += len(text)


def _aligned(table: SyntaxTreeNode) -> str:
    rows = [[_plain(cell) for cell in row.children] for row in table.walk() if row.type == "tr"]
    widths = [min(max(map(len, column)), 40) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _plain(cell: SyntaxTreeNode) -> str:
    page = _Page()
    page.blocks([cell], "")
    links = dict.fromkeys(span.argument for span in page.spans if span.style == "text_link")
    return "".join([*page.pieces, *(f" ({address})" for address in links)])


@dataclass(frozen=True)
class StyledPart(Part):
    spans: tuple[TelegramSpan, ...] = ()

    @property
    def plain(self) -> str:
        """The text with link addresses written out, for when Telegram rejects the markup."""
        text = self.text
        for span in sorted(self.spans, key=lambda span: -span.end):
            text = text[: span.end] + _spelled_out(span) + text[span.end :]
        return text


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def split(text: str, markdown: bool) -> list[StyledPart]:
    text, spans = render(text) if markdown else (text, [])
    parts, start = [], 0
    while start < len(text):
        spans = [span for span in spans if span.end > start]
        end = _end_of_part(text, start, spans)
        if (words := text[start:end].rstrip()).strip():  # Telegram refuses a blank message.
            stop = start + len(words)
            inside = [
                span._replace(start=max(span.start - start, 0), end=min(span.end, stop) - start)
                for span in spans
                if span.start < stop
            ]
            parts.append(StyledPart(words, tuple(inside)))
        start = end
    return parts


def _end_of_part(text: str, start: int, spans: list[TelegramSpan]) -> int:
    sizes = list(accumulate(1 + (ord(c) > 0xFFFF) for c in text[start : start + LONGEST]))
    room = LONGEST
    end = start + bisect_right(sizes, room)
    for count, span in enumerate(spans, 1):
        if span.start >= end:
            break
        room -= units(_spelled_out(span))
        end = start + bisect_right(sizes, room)
        if count > MOST_ENTITIES or end <= span.start:
            end = span.start
            break
    if end == len(text):
        return end
    for boundary in ("\n\n", "\n", " "):
        if (found := text.rfind(boundary, (start + end) // 2, end)) > start:
            return found + len(boundary)
    return end


def _spelled_out(span: TelegramSpan) -> str:
    return f" ({span.argument})" if span.style == "text_link" else ""
