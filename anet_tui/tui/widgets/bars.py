"""A line of tabs, and the line of keys at the foot of every screen."""

from collections.abc import Mapping, Sequence

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widgets import Static

from anet_tui.tui.input.actions import Offered, key_name, offered
from anet_tui.tui.widgets.spans import Span, content

_BETWEEN = "  "


class Tabs(Static):
    class Clicked(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    def __init__(self, labels: Mapping[str, str], current: str, tone: str) -> None:
        self._labels = dict(labels)
        self._current = current
        self._urgent: set[str] = set()
        self._tone = tone
        self._room: int | None = None
        super().__init__(self._tabs())

    def show(self, current: str) -> None:
        self._current = current
        self.update(self._tabs(), layout=False)

    def on_resize(self) -> None:
        self._room = self.size.width
        self.show(self._current)

    def on_click(self, event: events.Click) -> None:
        edge = self.gutter.left
        for name, label in self._fitted().items():
            edge += len(label)
            if event.x < edge:
                self.post_message(self.Clicked(name))
                return

    def _fitted(self) -> dict[str, str]:
        """Return labels that fit. If needed, neighbours share a space, except the current tab."""
        if self._room is None or sum(map(len, self._labels.values())) <= self._room:
            return self._labels
        fitted, previous = {}, None
        for name, label in self._labels.items():
            shared = label.strip() if previous == self._current else label.rstrip()
            fitted[name], previous = label if name == self._current else shared, name
        return fitted

    def _tabs(self) -> Content:
        tones = dict.fromkeys(self._urgent, "bold $warning") | {self._current: self._tone}
        labels = self._fitted().items()
        return content(*(Span(label, tones.get(name, "$muted")) for name, label in labels))


class KeyBar(Static):
    """The footer that lists the usable keys, from the focus outwards, as far as they fit."""

    _hints: Sequence[tuple[str, str]] = ()
    _shown: Sequence[Offered] = ()

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._show())

    def on_resize(self) -> None:
        self._show()

    def on_click(self, event: events.Click) -> None:
        edge = self.gutter.left
        for each in self._shown:
            edge += _width(each)
            if event.x < edge:
                self.app.call_later(each.perform)
                return

    def _show(self) -> None:
        usable = [
            each
            for each in offered(self.screen)
            if each.action.footer and each.keys and not each.obstacle
        ]
        spare = [each for each in usable if not each.action.essential]
        while spare and sum(_width(each) for each in usable) - len(_BETWEEN) > self.size.width:
            usable.remove(spare.pop())
        self._shown = usable
        hints = [(key_name(each.keys[0]), each.action.label) for each in usable]
        if hints != self._hints:
            self._hints = hints
            parts = (content(Span(key, "bold $accent"), Span(f" {label}")) for key, label in hints)
            self.update(Content(_BETWEEN).join(parts), layout=False)


def _width(each: Offered) -> int:
    return len(f"{key_name(each.keys[0])} {each.action.label}{_BETWEEN}")
