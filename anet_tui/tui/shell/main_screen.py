"""The room: header, tabs, the current pane and the keys. It is drawn before it is connected."""

import asyncio
import contextlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.containers import Container
from textual.timer import Timer
from textual.widgets import Static

from anet_tui.tui.input.actions import app_of
from anet_tui.tui.panes import PANES
from anet_tui.tui.shell.room_keys import RoomKeys
from anet_tui.tui.state.draft import Draft
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.state.saved import Memory
from anet_tui.tui.widgets.banner import Banner
from anet_tui.tui.widgets.bars import Counts, KeyBar, PaneTabs, Tabs
from anet_tui.tui.widgets.notice import Notice, tell
from hub.protocol.errors import AnetError

if TYPE_CHECKING:
    from anet_tui.client.client import Client
    from anet_tui.tui.panes.base.pane import Pane
    from anet_tui.tui.state.daemon_session import DaemonSession
    from anet_tui.tui.state.network import NetworkState

Connect = Callable[["Room"], contextlib.AbstractAsyncContextManager["Client"]]

_REMEMBER_SECONDS = 0.5


async def _import(name: str) -> Any:
    return await asyncio.to_thread(pkgutil.resolve_name, name)


class Room(RoomKeys):
    def __init__(self, memory: Memory, connect: Connect | None, problems: list[str]) -> None:
        """`problems` are those of the user's files."""
        super().__init__()
        self.session: DaemonSession | None = None
        self.bookmarks = memory.recall("bookmarks")
        """Where the user was in each pane, by the name of its class."""
        last = self.bookmarks.get("Room", {}).get("pane")
        self.current = next((pane for pane in PANES if pane.name == last), PANES[0])
        self.panes: dict[str, Pane] = {}
        """Those that have been opened."""
        drafts = {name: Draft.restored(saved) for name, saved in memory.recall("drafts").items()}
        self.drafts = defaultdict(Draft, drafts)
        self._memory = memory
        self._remembering: Timer | None = None
        self._connect = connect
        self._problems = problems
        self._pauses_told: set[str] = set()
        self._unsteered = True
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

    def compose(self) -> ComposeResult:
        yield from (self._counts, self._tabs, self._banner, self._body, self._notice, KeyBar())

    def on_mount(self) -> None:
        self.call_after_refresh(attempt, self, self._stay_attached)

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
        home = app_of(self).home
        assert home, "a control room without a home is given `connect`"
        self.session = await stack.enter_async_context(session_type.open(home))
        return self.session.client

    async def _read_keymap(self) -> None:
        app = app_of(self)
        if app.home and (file := app.home.path / "keys.toml").exists():
            load = await _import("anet_tui.tui.shell.keymap:load_keymap")
            app.keymap, problems = await asyncio.to_thread(load, file)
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
        """Panes and dialogs are made afresh, so nothing of one network is left in the next."""
        self._attached.clear()
        self._notice.set_classes("")
        while self.app.screen is not self:
            await self.app.pop_screen()
        async with self._switching:
            self.set_focus(None)
            await self._body.remove_children(self.panes.values())
            self.panes, self.bookmarks = {}, {name: {} for name in self.bookmarks}
            self._opening.display = True
            self.current, self._unsteered = PANES[0], True

    async def show(self, name: str, subject: object = None) -> None:
        """Bring a pane to the front, at `subject` if one is given."""
        self.current = next(pane for pane in PANES if pane.name == name)
        self._unsteered = False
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
        if self._unsteered and self.network.loaded:
            self._unsteered = False
            if not self.network.nodes and self.current is PANES[0]:
                attempt(self, partial(self.show, "nodes"))
        self._tell_of_new_pauses()
        self.refresh_bindings()

    def _tell_of_new_pauses(self) -> None:
        """Once for a limit or a login, however many nodes it holds."""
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
            app_of(self).preferences.remember(theme=theme)

        attempt(self, remember)

    def leave(self) -> None:
        async def leave_once_attached() -> None:
            await self._attached.wait()  # A daemon that is still starting is ours to stop too.
            from anet_tui.tui.dialogs.quit import leave

            await leave(self)

        if self._connect:
            self.app.exit()
        else:
            attempt(self, leave_once_attached)
