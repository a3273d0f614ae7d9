"""A pane that shows one of several views at a time."""

from collections.abc import Collection
from typing import Any

from textual.app import ComposeResult

from anet_tui.tui.input.actions import view_action
from anet_tui.tui.panes.base.list_pane import ListPane
from anet_tui.tui.panes.base.pane import Pane
from anet_tui.tui.widgets.bars import Tabs
from anet_tui.tui.widgets.room import Room


class TabbedPane(Pane):
    VIEWS: tuple[Any, ...]
    """Classes of `ListPane` that take only the room."""

    def __init__(self, room: Room) -> None:
        super().__init__(room)
        self._views: dict[str, ListPane[Any]] = {view.TITLE: view(room) for view in self.VIEWS}
        last = self.bookmark.get("view")
        self._current = next((t for t in self._views if t == last), next(iter(self._views)))
        labels = {title: f" {title} " for title in self._views}
        self._tabs = Tabs(labels, self._current, "bold underline $accent")

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield from self._views.values()

    def enter(self, subject: object = None) -> None:
        """Show a view. `subject` is a view's title, or an item to select in the first view."""
        if isinstance(subject, str) and subject in self._views:
            self._current, subject = subject, None
        elif subject is not None:
            self._current = next(iter(self._views))
        self._tabs.show(self._current)
        for title, view in self._views.items():
            view.display = title == self._current
        self._views[self._current].come_forward(subject)

    def tasks_in_view(self) -> Collection[str]:
        return self._views[self._current].tasks_in_view()

    def bookmarks(self) -> dict[str, dict[str, Any]]:
        found = {type(self).__name__: {"view": self._current}}
        for view in self._views.values():
            found |= view.bookmarks()
        return found

    def on_tabs_clicked(self, message: Tabs.Clicked) -> None:
        message.stop()
        self.enter(message.name)

    @view_action("tab right", "next view", "Show the next view", essential=True)
    def next_view(self) -> None:
        self._step(1)

    @view_action("shift+tab left", "previous view", "Show the previous view", footer=False)
    def previous_view(self) -> None:
        self._step(-1)

    def _step(self, by: int) -> None:
        titles = list(self._views)
        self.enter(titles[(titles.index(self._current) + by) % len(titles)])
