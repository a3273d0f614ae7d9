"""What dialogs and panes may use of the main screen, which `shell.main_screen` implements."""

from collections import defaultdict
from typing import TYPE_CHECKING

from textual.screen import Screen
from textual.widget import Widget

from anet_tui.tui.state.saved import Draft, Section

if TYPE_CHECKING:  # Its models would delay the first frame.
    from anet_tui.tui.state.network import NetworkState


class Room(Screen[None]):
    """The main screen's interface. It is a base class, not a protocol, as jobs need a widget."""

    network: "NetworkState"
    """Set once the room is attached."""
    drafts: defaultdict[str, Draft]
    bookmarks: Section
    """Where the user was in each pane, by the name of its class."""

    @property
    def attached(self) -> bool:
        raise NotImplementedError

    @property
    def front_pane(self) -> Widget | None:
        raise NotImplementedError

    async def show(self, name: str, subject: object = None) -> None:
        """Bring a pane to the front, at `subject` if one is given."""
        raise NotImplementedError

    async def show_waiting(self) -> None:
        raise NotImplementedError

    def use_theme(self, theme: str) -> None:
        raise NotImplementedError

    def not_attached(self) -> str | None:
        return None if self.attached else "Still connecting."

    def nothing_waits(self) -> str | None:
        if self.attached and self.network.waiting.loaded and not self.network.waiting.items:
            return "Nothing waits for you."
        return self.not_attached()
