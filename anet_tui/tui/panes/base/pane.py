"""The base class of all panes, and the filter field."""

from collections.abc import Collection
from typing import Any, Protocol

from textual.widget import Widget

from anet_tui.tui.input.actions import view_action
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
        """Apply network changes now or, if the pane is hidden, when it is next shown."""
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
        """Take the focus when the pane is shown, and go to `subject` if there is one."""
        raise NotImplementedError

    def notice(self, event: Event) -> None:
        """Handle an event from the hub."""

    def network_changed(self) -> None:
        """Handle a change of the nodes, the connection, the spending or the approval queue."""

    def tasks_in_view(self) -> Collection[str]:
        """Return the ids of the tasks that the user is looking at."""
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

    @view_action("enter", "keep filter", "Keep the filter and return to the list")
    def keep(self) -> None:
        self._pane.filter_by(self.value)
        self._pane.take_focus(self._pane.table)

    @view_action("escape", "clear filter", "Clear the filter")
    def discard(self) -> None:
        self.value = ""
        self.keep()
