"""Form widgets: a text field, a value selector, and a line for errors."""

import re
from collections.abc import Mapping

from textual.message import Message
from textual.widgets import Input, Static

from anet_tui.formatting.safe_text import safe
from anet_tui.tui.input.actions import view_action
from anet_tui.tui.widgets.spans import Span, content, muted


class Field(Input):
    def __init__(self, value: str = "", placeholder: str = "", id: str | None = None) -> None:
        super().__init__(re.sub("[\n\t]", " ", safe(value)), placeholder, id=id)
        self.cursor_blink = False


class Selector(Static, can_focus=True):
    """One of a few values, each with its label. The first is the default."""

    class Changed(Message):
        pass

    def __init__(self, labels: Mapping[str, str], id: str) -> None:
        super().__init__(id=id)
        self._labels = labels
        self.value = next(iter(labels))

    def on_mount(self) -> None:
        self._step(0)

    def on_click(self) -> None:
        self.next()

    @view_action("space right", "change", "Take the next value")
    def next(self) -> None:
        self._step(1)

    @view_action("left", "change back", "Take the previous value", footer=False)
    def previous(self) -> None:
        self._step(-1)

    def _step(self, by: int) -> None:
        values = list(self._labels)
        self.value = values[(values.index(self.value) + by) % len(values)]
        self.update(content(muted("‹ "), Span(self._labels[self.value]), muted(" ›")))
        self.post_message(self.Changed())


class Problem(Static):
    def show(self, sentence: str | None) -> None:
        self.display = sentence is not None
        self.update(content(Span(f"✗ {sentence}" if sentence else "")))
