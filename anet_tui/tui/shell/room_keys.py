"""The keys that work in every pane."""

from functools import partial
from typing import TYPE_CHECKING, cast

from textual.screen import Screen

from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import Action, action, app_of
from anet_tui.tui.panes import PANES
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.widgets.notice import tell
from hub.protocol.errors import Reason

if TYPE_CHECKING:
    from anet_tui.tui.shell.main_screen import Room
    from anet_tui.tui.state.network import NetworkState


async def _go(name: str, room: "Room") -> None:
    await room.show(name)


def _problem_is(reason: Reason, room: "Room") -> bool:
    problem = room.network.problem if room.attached else None
    return problem is not None and problem.reason is reason


def _not_attached(room: "Room") -> str | None:
    return None if room.attached else "Still connecting."


def nothing_waits(room: "Room") -> str | None:
    if room.attached and room.network.waiting.loaded and not room.network.waiting.items:
        return "Nothing waits for you."
    return _not_attached(room)


class RoomKeys(Screen[None]):
    SCOPE = "room"
    ACTIONS = tuple(
        Action(
            f"show_{pane.name}",
            (pane.key,),
            pane.name,
            f"Go to {pane.title}",
            partial(_go, pane.name),
            footer=False,
            needs=Need.NOTHING,
        )
        for pane in PANES
    )

    network: "NetworkState"

    @property
    def _room(self) -> "Room":
        return cast("Room", self)

    @action(
        "U",
        "start daemon",
        "Start the daemon again, once it has stopped",
        needs=Need.DAEMON,
        when=partial(_problem_is, Reason.DAEMON_NOT_RUNNING),
        essential=True,
    )
    def start_daemon(self) -> None:
        if session := self._room.session:
            tell(self, "Starting the daemon…")
            attempt(self, session.start_daemon)

    @action(
        "w ctrl+l", "waiting", "Go to what waits for you", needs=Need.NOTHING, unless=nothing_waits
    )
    async def show_waiting(self) -> None:
        """To what holds up the task in view, or else to the oldest."""
        waiting, pane = self.network.waiting, self._room.panes.get(self._room.current.name)
        in_view = waiting.about(pane.tasks_in_view()) if pane else None
        await self._room.show("approvals", in_view or next(iter(waiting.items), "Waiting"))

    @action(
        "s ctrl+s",
        "servers",
        "Open the drawer of servers",
        needs=Need.NOTHING,
        unless=_not_attached,
    )
    async def show_servers(self) -> None:
        from anet_tui.tui.panes.servers.drawer import ServersDrawer

        await self.app.push_screen(ServersDrawer(self._room))

    @action("P", "pause all", "Pause or resume all your nodes", unless=_not_attached, footer=False)
    async def pause_all(self) -> None:
        from anet_tui.tui.dialogs.pause import brake

        await self.app.push_screen(brake(self._room))

    @action(
        "F ctrl+f",
        "search",
        "Search all tasks and messages",
        needs=Need.NOTHING,
        unless=_not_attached,
        footer=False,
    )
    async def search(self) -> None:
        from anet_tui.tui.dialogs.search import Search

        await self.app.push_screen(Search(self._room))

    @action(
        ",",
        "settings",
        "Change the theme, or the hub's and nodes' options",
        unless=_not_attached,
        footer=False,
    )
    async def show_settings(self) -> None:
        from anet_tui.tui.dialogs.settings import settings_picker

        await self.app.push_screen(settings_picker(self._room))

    @action(
        "N", "networks", "Switch network, or create or join one", needs=Need.NOTHING, footer=False
    )
    async def show_networks(self) -> None:
        await self._room.show("admin", "Networks")

    @action("T", "theme", "Switch to the next theme", needs=Need.NOTHING, footer=False)
    def next_theme(self) -> None:
        names = list(app_of(self).palettes)
        self._room.use_theme(names[(names.index(self.app.theme) + 1) % len(names)])

    @action(":", "go to", "Go to any pane, node or action by name", needs=Need.NOTHING)
    async def go_to(self) -> None:
        from anet_tui.tui.dialogs.help import palette

        await self.app.push_screen(palette(self._room))

    @action("? f1", "help", "Show the keys that work here", needs=Need.NOTHING, essential=True)
    async def show_help(self) -> None:
        from anet_tui.tui.dialogs.help import Help

        await self.app.push_screen(Help(self, self._room.current.title))

    @action("q ctrl+c", "quit", "Quit", needs=Need.NOTHING, essential=True)
    def quit(self) -> None:
        self._room.leave()
