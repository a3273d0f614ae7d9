"""A text of any length as messages that Telegram takes, each with its share of the markup."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from channels.platform import Part
from channels.telegram.markup import Span, render

LONGEST = 4096
"""In UTF-16 units, which is the stricter way to count."""
MOST_ENTITIES = 100


@dataclass(frozen=True)
class StyledPart(Part):
    spans: tuple[Span, ...] = ()

    @property
    def plain(self) -> str:
        """For when its markup is refused. The addresses of its links must not go with that."""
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


def _end_of_part(text: str, start: int, spans: list[Span]) -> int:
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


def _spelled_out(span: Span) -> str:
    return f" ({span.argument})" if span.style == "text_link" else ""
