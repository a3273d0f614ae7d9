"""The frame of every dialog: a title, its body, and the keys that work in it."""

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.input.actions import view_action
from anet_tui.tui.widgets.bars import KeyBar
from anet_tui.tui.widgets.spans import Span, content


class Dialog(ModalScreen[None]):
    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title

    def compose(self) -> ComposeResult:
        box = Vertical(*self.body(), KeyBar(), id="dialog")
        box.border_title = content(Span(safe_line(self._heading)))
        yield box

    def body(self) -> ComposeResult:
        raise NotImplementedError

    @view_action("escape ctrl+c", "close", "Close the dialog", essential=True)
    def close(self) -> None:
        if self.app.screen is self:
            self.app.pop_screen()
