"""Shows a secret once. It fills the screen, so that a mouse selection includes no borders."""

import textwrap

from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.widgets import Static

from anet_tui.tui.input.actions import view_action
from anet_tui.tui.widgets.bars import KeyBar
from anet_tui.tui.widgets.notice import Notice, copy_text
from anet_tui.tui.widgets.spans import Span, content, muted

_HOW = (
    "It is not shown again. y copies it; if your terminal ignores that, select it with the mouse "
    "while holding Shift (Option in iTerm2)."
)


def continued(line: str, width: int) -> str:
    """Wrap a command into lines that end in a backslash, so that a shell joins them again.

    Each backslash is in the last column, so that no selection can put a space after it.
    """
    *rows, last = textwrap.wrap(line, width - 1, break_on_hyphens=False, drop_whitespace=False)
    return "".join(f"{row:<{width - 1}}\\\n" for row in rows) + last


class Secret(ModalScreen[None]):
    def __init__(self, title: str, text: str, line: str, warning: str | None = None) -> None:
        super().__init__()
        self._intro = content(Span(f"{title}\n\n", "bold $accent"), Span(text))
        self._outro = content(Span(f"! {warning}\n\n" if warning else "", "$warning"), muted(_HOW))
        self._line = line
        self._shown = Static(id="line")

    def compose(self) -> ComposeResult:
        yield from (Static(self._intro, classes="text"), self._shown)
        yield from (Static(self._outro, classes="text", id="rest"), Notice(), KeyBar())

    def on_resize(self) -> None:
        self._shown.update(content(Span(continued(self._line, max(self.size.width, 2)))))

    @view_action("y", "copy", "Copy the line")
    def copy(self) -> None:
        copy_text(self, self._line)

    @view_action("escape", "close", "Close; the line is not shown again", essential=True)
    def close(self) -> None:
        self.app.pop_screen()
