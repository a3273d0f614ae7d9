"""The main screen: its header, the current pane, and the keys that work in every pane."""

import asyncio
import contextlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.containers import Container
from textual.timer import Timer
from textual.widgets import Static

from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import Action, action, daemon_action, view_action
from anet_tui.tui.input.app_protocol import app_of
from anet_tui.tui.panes.registry import PANES
from anet_tui.tui.shell.header import Counts, PaneTabs
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.state.saved import Draft, Memory, Preferences
from anet_tui.tui.widgets.banner import Banner
from anet_tui.tui.widgets.bars import KeyBar, Tabs
from anet_tui.tui.widgets.notice import Notice, tell
from anet_tui.tui.widgets.room import Room
from hub.protocol.errors import AnetError, Reason
from node.home import Home

if TYPE_CHECKING:
    from anet_tui.client.client import Client
    from anet_tui.tui.panes.base.pane import Pane
    from anet_tui.tui.state.daemon_session import DaemonSession
    from anet_tui.tui.state.network import NetworkState

Connect = Callable[[Room], contextlib.AbstractAsyncContextManager["Client"]]

_REMEMBER_SECONDS = 0.5


async def _import(name: str) -> Any:
    return await asyncio.to_thread(pkgutil.resolve_name, name)


def _problem_is(reason: Reason, room: Room) -> bool:
    problem = room.network.problem if room.attached else None
    return problem is not None and problem.reason is reason


class MainScreen(Room):
    """The control room's main screen. It is drawn before it connects to the hub."""

    SCOPE = "room"
    ACTIONS = tuple(
        Action(
            f"show_{pane.name}",
            (pane.key,),
            pane.name,
            f"Go to {pane.title}",
            methodcaller("show", pane.name),
            footer=False,
            needs=Need.NOTHING,
        )
        for pane in PANES
    )

    def __init__(
        self,
        home: Home | None,
        preferences: Preferences,
        connect: Connect | None,
        problems: list[str],
    ) -> None:
        """Create the screen. `problems` are errors in the user's files, shown after connecting."""
        super().__init__()
        self.session: DaemonSession | None = None
        self._memory = memory = Memory(home)
        self.bookmarks = memory.recall("bookmarks")
        last = self.bookmarks.get("Room", {}).get("pane")
        self.current = next((pane for pane in PANES if pane.name == last), PANES[0])
        self.panes: dict[str, Pane] = {}
        """Those that have been opened."""
        drafts = {name: Draft.restored(saved) for name, saved in memory.recall("drafts").items()}
        self.drafts = defaultdict(Draft, drafts)
        self._home = home
        self._preferences = preferences
        self._remembering: Timer | None = None
        self._connect = connect
        self._problems = problems
        self._pauses_told: set[str] = set()
        self._no_pane_chosen = True
        """Until a pane is chosen, a network without nodes opens where they are added."""
        self._attached = asyncio.Event()
        self._switching = asyncio.Lock()
        self._counts = Counts()
        self._tabs = PaneTabs(self.current.name)
        self._notice = Notice()
        self._banner = Banner()
        self._opening = Static("Connecting…", id="opening")
        self._body = Container(self._opening, id="panes")

    @property
    def attached(self) -> bool:
        return self._attached.is_set()

    @property
    def front_pane(self) -> "Pane | None":
        return self.panes.get(self.current.name)

    def compose(self) -> ComposeResult:
        yield from (self._counts, self._tabs, self._banner, self._body, self._notice, KeyBar())

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self._stay_attached)

    def on_resize(self) -> None:
        self._banner.show_size(self.app.size)

    def on_unmount(self) -> None:
        with contextlib.suppress(AnetError):  # There is no screen left to say it on.
            self._to_remember()()

    async def _stay_attached(self) -> None:
        # These imports take as long as Textual's own, so they wait for the first frame.
        network_type: type[NetworkState] = await _import("anet_tui.tui.state.network:NetworkState")
        await self._read_keymap()
        try:
            async with contextlib.AsyncExitStack() as stack:
                client = await self._open_client(stack)
                if self._problems:
                    tell(self, "\n".join(self._problems), "error")
                while True:
                    self.network = network_type(self, client)
                    self.network.on_change.append(self._network_changed)
                    self._attached.set()
                    self._network_changed()
                    attempt(self, self._open_current)
                    await self.network.follow()
                    await self._forget_network()
        except AnetError as error:
            self.app.exit(error)

    async def _open_client(self, stack: contextlib.AsyncExitStack) -> "Client":
        if self._connect:
            return await stack.enter_async_context(self._connect(self))
        session_type: type[DaemonSession] = await _import(
            "anet_tui.tui.state.daemon_session:DaemonSession"
        )
        assert self._home, "a control room without a home is given `connect`"
        self.session = await stack.enter_async_context(session_type.open(self._home))
        return self.session.client

    async def _read_keymap(self) -> None:
        if self._home and (file := self._home.path / "keys.toml").exists():
            load = await _import("anet_tui.tui.shell.keymap:load_keymap")
            app_of(self).keymap, problems = await asyncio.to_thread(load, file, MainScreen)
            self._problems += problems
            self._tabs.redraw()

    def remember_soon(self) -> None:
        async def remember() -> None:
            self._remembering = None
            await asyncio.to_thread(self._to_remember())

        if self.attached and not self._remembering:
            self._remembering = self.set_timer(_REMEMBER_SECONDS, partial(attempt, self, remember))

    def _to_remember(self) -> Callable[[], None]:
        for pane in self.panes.values():
            self.bookmarks |= pane.bookmarks()
        if self.panes:
            self.bookmarks["Room"] = {"pane": self.current.name}
        drafts = {name: draft.saved() for name, draft in self.drafts.items()}
        return partial(self._memory.keep, bookmarks=dict(self.bookmarks), drafts=drafts)

    async def _forget_network(self) -> None:
        """Close all panes and dialogs, so that nothing of one network is left in the next."""
        self._attached.clear()
        self._notice.set_classes("")
        while self.app.screen is not self:
            await self.app.pop_screen()
        async with self._switching:
            self.set_focus(None)
            await self._body.remove_children(self.panes.values())
            self.panes, self.bookmarks = {}, {name: {} for name in self.bookmarks}
            self._opening.display = True
            self.current, self._no_pane_chosen = PANES[0], True

    async def show(self, name: str, subject: object = None) -> None:
        self.current = next(pane for pane in PANES if pane.name == name)
        self._no_pane_chosen = False
        self._notice.drop_warning()
        await self._open_current(subject)

    async def _open_current(self, subject: object = None) -> None:
        info = self.current
        self._tabs.show(info.name)
        async with self._switching:
            if not self.attached:
                return
            with self.app.batch_update():
                if info.name not in self.panes:
                    self.panes[info.name] = info.load()(self)
                    await self._body.mount(self.panes[info.name])
                for child in self._body.children:
                    child.display = child is self.panes[info.name]
                self.panes[info.name].come_forward(subject)

    async def on_tabs_clicked(self, message: Tabs.Clicked) -> None:
        if message.name != "servers":
            await self.show(message.name)
        elif self.attached:
            await self.show_servers()

    def _network_changed(self) -> None:
        self._counts.show(self.network)
        self._tabs.count_waiting(len(self.network.waiting.items))
        self._banner.show_problem(self.network.problem, self.session is not None)
        self._banner.show_health([] if self.network.problem else self.network.health.problems)
        self.set_class(self.network.problem is not None, "-stale")
        if self._no_pane_chosen and self.network.loaded:
            self._no_pane_chosen = False
            if not self.network.nodes and self.current is PANES[0]:
                attempt(self, partial(self.show, "nodes"))
        self._tell_of_new_pauses()
        self.refresh_bindings()

    def _tell_of_new_pauses(self) -> None:
        """Show one notice per new usage limit or failed login, however many nodes it pauses."""
        from hub.protocol.nodes.pause import notices  # Its models would delay the first frame.

        network = self.network
        held = (n for n in network.nodes.values() if n.pause and network.is_mine(n.owner_id))
        for notice in notices(held):
            if notice.pause.by_provider and notice.pause.id not in self._pauses_told:
                self._pauses_told.add(notice.pause.id)
                tell(self, notice.text, "error")

    def use_theme(self, theme: str) -> None:
        self.app.theme = theme

        async def remember() -> None:
            await self._attached.wait()  # By then the home exists.
            self._preferences.remember(theme=theme)

        attempt(self, remember)

    @daemon_action(
        "U",
        "start daemon",
        "Start the daemon again, once it has stopped",
        when=partial(_problem_is, Reason.DAEMON_NOT_RUNNING),
        essential=True,
    )
    def start_daemon(self) -> None:
        if self.session:
            tell(self, "Starting the daemon…")
            attempt(self, self.session.start_daemon)

    @view_action("w ctrl+l", "waiting", "Go to what waits for you", unless=Room.nothing_waits)
    async def show_waiting(self) -> None:
        """Go to the request that blocks the task in view, or else to the oldest one."""
        waiting, pane = self.network.waiting, self.front_pane
        in_view = waiting.about(pane.tasks_in_view()) if pane else None
        await self.show("approvals", in_view or next(iter(waiting.items), "Waiting"))

    @view_action("s ctrl+s", "servers", "Open the drawer of servers", unless=Room.not_attached)
    async def show_servers(self) -> None:
        from anet_tui.tui.panes.servers.drawer import ServersDrawer

        await self.app.push_screen(ServersDrawer(self))

    @action(
        "P", "pause all", "Pause or resume all your nodes", unless=Room.not_attached, footer=False
    )
    async def pause_all(self) -> None:
        from anet_tui.tui.dialogs.node_control import pause_all_dialog

        await self.app.push_screen(pause_all_dialog(self))

    @view_action(
        "F ctrl+f",
        "search",
        "Search all tasks and messages",
        unless=Room.not_attached,
        footer=False,
    )
    async def search(self) -> None:
        from anet_tui.tui.dialogs.search import Search

        await self.app.push_screen(Search(self))

    @action(
        ",",
        "settings",
        "Change the theme, or the hub's and nodes' options",
        unless=Room.not_attached,
        footer=False,
    )
    async def show_settings(self) -> None:
        from anet_tui.tui.dialogs.settings import settings_picker

        await self.app.push_screen(settings_picker(self))

    @view_action("N", "networks", "Switch network, or create or join one", footer=False)
    async def show_networks(self) -> None:
        await self.show("admin", "Networks")

    @view_action("T", "theme", "Switch to the next theme", footer=False)
    def next_theme(self) -> None:
        names = list(app_of(self).palettes)
        self.use_theme(names[(names.index(self.app.theme) + 1) % len(names)])

    @view_action(":", "go to", "Go to any pane, node or action by name")
    async def go_to(self) -> None:
        from anet_tui.tui.dialogs.help import palette

        await self.app.push_screen(palette(self))

    @view_action("? f1", "help", "Show the keys that work here", essential=True)
    async def show_help(self) -> None:
        from anet_tui.tui.dialogs.help import Help

        await self.app.push_screen(Help(self, self.current.title))

    @view_action("q ctrl+c", "quit", "Quit", essential=True)
    def quit(self) -> None:
        async def quit_once_attached() -> None:
            await self._attached.wait()  # A daemon that is still starting is ours to stop too.
            from anet_tui.tui.dialogs.quit import quit_room

            assert self.session, "a control room without `connect` has one"
            await quit_room(self, self.session)

        if self._connect:
            self.app.exit()
        else:
            attempt(self, quit_once_attached)
