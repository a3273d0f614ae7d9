"""The text box for writing to a node."""

from collections.abc import Callable

from textual.widgets import TextArea

from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action, view_action
from anet_tui.tui.input.external_editor import edit
from anet_tui.tui.state.saved import Draft


class Composer(TextArea):
    """A text box that copies each edit to its draft at once, so that closing it loses nothing."""

    def __init__(self, send: Callable[[], None], draft: Draft, placeholder: str = "") -> None:
        super().__init__(
            draft.text, placeholder=placeholder, highlight_cursor_line=False, classes="box"
        )
        self.cursor_blink = False
        self._send = send
        self._draft = draft

    def on_text_area_changed(self) -> None:
        self._draft.text = self.text

    def on_unmount(self) -> None:
        self._draft.text = self.text

    def switch_to(self, draft: Draft) -> None:
        self._draft.text, self._draft = self.text, draft
        self.replace_all(draft.text)

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def replace_all(self, text: str) -> None:
        self._draft.text = text
        self.load_text(text)
        self.move_cursor(self.document.end)

    @view_action("enter", "send", "Send what you wrote")
    def send(self) -> None:
        self._send()

    # Most terminals, and tmux, send shift+enter as a plain enter. Ctrl+j always gets through.
    @view_action("ctrl+j shift+enter", "new line", "Start a new line")
    def new_line(self) -> None:
        self.move_cursor(self.replace("\n", *self.selection).end_location)

    @action("ctrl+x f4", "editor", "Write it in $EDITOR", needs=Need.MACHINE, footer=False)
    def open_editor(self) -> None:
        self.replace_all(edit(self.app, self.text))
