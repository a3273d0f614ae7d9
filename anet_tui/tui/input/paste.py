"""Treats a paste as text, never as keys. Textual's own parser acts on escapes inside one."""

from collections.abc import Iterator

from textual import events
from textual.message import Message

from anet_tui.formatting.safe_text import safe
from anet_tui.tui.textual_internals import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser


class PasteParser(XTermParser):
    """A terminal parser that hides the text between paste markers from the key parser."""

    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._pasted: list[str] | None = None
        self._begun = ""
        """As much of the next marker as the last read ended with."""

    def feed(self, data: str) -> Iterator[Message]:
        if not data:
            yield from super().feed(data)
        while data:
            piece, found, data = self._through_marker(data)
            if self._pasted is not None:
                self._pasted.append(piece)
                if found:
                    text = "".join(self._pasted).removesuffix(BRACKETED_PASTE_END)
                    self._pasted = None
                    # Terminals paste a line's end as CR.
                    yield events.Paste(safe(text.replace("\r\n", "\n").replace("\r", "\n")))
            elif found:
                keys, escape, rest = piece.rpartition("\x1b")
                if escape:
                    yield from super().feed(keys + escape)
                list(super().feed(rest + BRACKETED_PASTE_END))  # Textual's own paste ends empty.
                self._pasted = []
            else:
                yield from super().feed(piece)

    def tick(self) -> Iterator[Message]:
        # ESC alone may be the escape key. Any more of a marker waits for its rest, however late.
        if len(self._begun) <= 1:
            yield from super().tick()

    def _through_marker(self, data: str) -> tuple[str, bool, str]:
        """Return the data through the next marker, whether there was one, and the rest."""
        marker = BRACKETED_PASTE_START if self._pasted is None else BRACKETED_PASTE_END
        before, found, after = (self._begun + data).partition(marker)
        last = before[before.rfind("\x1b") :]
        self._begun = last if not found and marker.startswith(last) else ""
        return data[: len(data) - len(after)], bool(found), after
