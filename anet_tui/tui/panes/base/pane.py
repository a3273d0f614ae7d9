"""What every pane has: its place in the room, and a field to filter by."""

from collections.abc import Collection
from typing import Any, Protocol

from textual.widget import Widget

from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.room import Room
from hub.protocol.events import Event

_LONGEST_FILTER = 200


class Pane(Widget):
    def __init__(self, room: Room) -> None:
        super().__init__()
        self.room = room
        self.network = room.network
        self.bookmark = room.bookmarks.get(type(self).__name__, {})
        """Where the user was in it when they last quit."""
        self._behind = False

    def on_mount(self) -> None:
        self.network.on_event.append(self.notice)
        self.network.on_change.append(self.catch_up)

    @property
    def in_front(self) -> bool:
        return self.display and isinstance(self.parent, Widget) and self.parent.display

    def catch_up(self) -> None:
        """A hidden pane draws nothing until it returns."""
        self._behind = not self.in_front
        if self.in_front:
            self.network_changed()

    def come_forward(self, subject: object = None) -> None:
        if self._behind:
            self.catch_up()
        self.enter(subject)

    def bookmarks(self) -> dict[str, dict[str, Any]]:
        return {}

    def enter(self, subject: object = None) -> None:
        """The pane has come to the front: take the focus, and go to `subject` if there is one."""
        raise NotImplementedError

    def notice(self, event: Event) -> None:
        """The hub has told of a change."""

    def network_changed(self) -> None:
        """The nodes have changed, or the connection, the spending or what waits."""

    def tasks_in_view(self) -> Collection[str]:
        """The ids of the tasks that the user is looking at."""
        return ()

    def take_focus(self, widget: Widget) -> None:
        # Unlike `widget.focus()`, this takes effect before the next key.
        if self.in_front:
            self.screen.set_focus(widget, scroll_visible=False)


class Filtered(Protocol):
    @property
    def table(self) -> Widget: ...

    def filter_by(self, search: str) -> None: ...

    def take_focus(self, widget: Widget) -> None: ...


class FilterField(Field):
    def __init__(self, pane: Filtered) -> None:
        super().__init__(placeholder="Filter")
        self.max_length = _LONGEST_FILTER
        self._pane = pane

    def on_input_changed(self) -> None:
        self._pane.filter_by(self.value)

    def on_blur(self) -> None:
        self.display = False

    @action("enter", "keep filter", "Keep the filter and return to the list", needs=Need.NOTHING)
    def keep(self) -> None:
        self._pane.filter_by(self.value)
        self._pane.take_focus(self._pane.table)

    @action("escape", "clear filter", "Clear the filter", needs=Need.NOTHING)
    def discard(self) -> None:
        self.value = ""
        self.keep()
