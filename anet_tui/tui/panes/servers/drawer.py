"""The drawer of the network's machines. It asks the hub for nothing while it is closed."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.reactive import var
from textual.screen import ModalScreen
from textual.timer import Timer

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.servers import gigabytes, megabytes, percent
from anet_tui.formatting.values import counted, duration
from anet_tui.tui.dialogs.help import Help
from anet_tui.tui.dialogs.node_control import control_node
from anet_tui.tui.input.actions import action, keyed, view_action
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.panes.servers.document import alert_label, seen_label, server_document
from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.state.rights import cannot_control, cannot_reach
from anet_tui.tui.widgets.bars import KeyBar
from anet_tui.tui.widgets.blocks import Block
from anet_tui.tui.widgets.fields import Problem
from anet_tui.tui.widgets.labels import status_label
from anet_tui.tui.widgets.notice import Notice
from anet_tui.tui.widgets.reader import Reader
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, dotted, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.nodes.models import Node, NodeAction
from hub.protocol.servers import SAMPLE_SECONDS, Agent, Server, ServerHealth

_SLIDE_SECONDS = 0.15


def _reading(server: Server, text: str) -> Span:
    return muted(text) if server.stale else Span(text)


def _uptime(agent: Agent) -> Span:
    return Span("-" if agent.uptime_seconds is None else duration(agent.uptime_seconds))


_HOSTS: list[Column[Server]] = [
    Column("HEALTH", alert_label, 8),
    Column("HOST", lambda server: Span(server.hostname, "bold")),
    Column("OWNER", lambda server: muted(server.owner), 12, fitted=True, shown_from=80),
    Column("CPU", lambda server: _reading(server, percent(server.cpu_percent)), 5, fitted=True),
    Column("MEM FREE", lambda server: _reading(server, gigabytes(server.mem_avail_gb)), 9),
    Column("DISK FREE", lambda server: _reading(server, gigabytes(server.disk_avail_gb)), 10),
    Column("SEEN", seen_label, 9),
]
_AGENTS: list[Column[Agent]] = [
    Column("STATUS", lambda agent: status_label(agent.status), 9),
    Column("AGENT", lambda agent: Span(agent.alias, "bold")),
    Column("RSS", lambda agent: Span(megabytes(agent.rss_bytes)), 8),
    Column("CPU", lambda agent: Span(percent(agent.cpu_pct)), 5),
    Column("UPTIME", _uptime, 8),
    Column("IN FLIGHT", lambda agent: Span(str(agent.in_flight_count or "-")), 9),
]


def _cannot(verb: NodeAction) -> Callable[["ServersDrawer"], str | None]:
    def obstacle(drawer: "ServersDrawer") -> str | None:
        if drawer.focused is not drawer.agents or (node := drawer.node) is None:
            return keyed("No agent is selected; {servers.to_agents:tab} goes to the host's agents.")
        return cannot_control(drawer.network, node, verb)

    return obstacle


class ServersDrawer(ModalScreen[None]):
    tucked_away = var(0.0, init=False)
    """How much of its width is beyond the screen's edge."""

    def __init__(self, room: Room) -> None:
        super().__init__()
        self.network = room.network
        self.hosts = Table(_HOSTS, lambda server: server.id, id="hosts", classes="box")
        self.agents = Table(_AGENTS, lambda agent: agent.node_id, id="agents", classes="box")
        self._room = room
        self._reader = Reader(self._document, id="health", classes="box")
        self._reader.can_focus = False
        self._problem = Problem()
        self._health: ServerHealth | None = None
        self._reload = Coalesced(self, self._load, pause=0.5)
        self._reload_health = Coalesced(self, self._load_health, pause=0.1)
        self._staleness: Timer | None = None

    def compose(self) -> ComposeResult:
        lower = Container(self.agents, id="lower")
        parts = (self.hosts, self._reader, lower, self._problem, Notice(), KeyBar())
        yield Vertical(*parts, id="drawer")

    def on_mount(self) -> None:
        self.hosts.border_title, self.agents.border_title = "Servers", "Agents"
        self.hosts.show([], self.network.unloaded)
        self.set_focus(self.hosts)
        self.network.on_event.append(self._notice)
        self.network.on_change.append(self._network_changed)
        self._network_changed()
        self._reload.request()
        if self.app.animation_level == "full":
            self.tucked_away = 1.0
            self.animate("tucked_away", 0.0, duration=_SLIDE_SECONDS, easing="out_cubic")

    def watch_tucked_away(self, part: float) -> None:
        for drawer in self.query("#drawer"):
            drawer.set_styles(f"offset-x: {100 * part:.0f}%;")

    def on_unmount(self) -> None:
        if self._notice in self.network.on_event:  # A network that was left has let go already.
            self.network.on_event.remove(self._notice)
            self.network.on_change.remove(self._network_changed)

    @property
    def node(self) -> Node | None:
        agent = self.agents.selected
        return self.network.nodes.get(agent.node_id) if agent else None

    def _notice(self, event: Event) -> None:
        if event.kind not in ("message", "accounts"):
            self._reload.request()

    def _network_changed(self) -> None:
        problem = self.network.problem
        self._problem.show(
            f"These readings are out of date. {problem.message}" if problem else None
        )
        self._show_host()

    async def _load(self) -> None:
        try:
            servers = await self.network.hub.servers()
        except AnetError as error:
            self._problem.show(refusal_text(error))
            return
        self.hosts.show(servers, "No machine has reported yet.")
        alerting = sum(server.alert_level != "green" for server in servers)
        summary = dotted(
            Span(counted(len(servers), "host")),
            Span(f"{alerting} alerting", "$warning") if alerting else None,
        )
        self.hosts.border_subtitle = content(*summary)
        self._network_changed()
        self._reload_health.request()
        # A host that falls silent causes no event, so after a silence we look for ourselves.
        if self._staleness:
            self._staleness.stop()
        self._staleness = self.set_timer(4 * SAMPLE_SECONDS, self._reload.request)

    async def _load_health(self) -> None:
        if server := self.hosts.selected:
            try:
                self._health = await self.network.hub.server_health(server.id)
            except AnetError as error:
                self._problem.show(refusal_text(error))
            self._reader.update()

    def _document(self) -> list[Block]:
        if (server := self.hosts.selected) is None:
            return []
        loaded = self._health is not None and self._health.server.id == server.id
        return list(server_document(server, self._health if loaded else None))

    def _show_host(self) -> None:
        server = self.hosts.selected
        names = (server.hostname, server.owner, server.ip) if server else ()
        title = dotted(*(Span(safe_line(name)) for name in names if name))
        self._reader.border_title = content(*title)
        self._reader.update()
        agents = sorted(server.agents if server else (), key=lambda agent: agent.alias.casefold())
        self.agents.show(agents, "No agent runs on this host." if server else "")
        obstacle = self.node and cannot_reach(self.network, self.node, "stop or restart it")
        self.agents.border_subtitle = content(Span(safe_line(obstacle or "")))
        self.refresh_bindings()

    def on_table_moved(self) -> None:
        self._show_host()
        if (server := self.hosts.selected) and server.id != (
            self._health and self._health.server.id
        ):
            self._reload_health.request()

    @view_action(
        "tab enter",
        "agents",
        "Go to the host's agents",
        when=lambda drawer: drawer.focused is not drawer.agents,
    )
    def to_agents(self) -> None:
        self._show_host()  # Keys typed ahead may have moved the cursor only just now.
        self.set_focus(self.agents)

    @action("u", "start", "Start the agent", unless=_cannot("start"))
    async def start(self) -> None:
        await self._control("start")

    @action("x", "stop", "Stop the agent; its queue waits", unless=_cannot("stop"))
    async def stop(self) -> None:
        await self._control("stop")

    @action("r", "restart", "Restart the agent", unless=_cannot("restart"))
    async def restart(self) -> None:
        await self._control("restart")

    @view_action(
        "tab shift+tab",
        "hosts",
        "Return to the hosts",
        when=lambda drawer: drawer.focused is drawer.agents,
    )
    def to_hosts(self) -> None:
        self.set_focus(self.hosts)

    @view_action(
        "w ctrl+l",
        "waiting",
        "Close the drawer, and go to what waits for you",
        unless=lambda drawer: drawer._room.nothing_waits(),
    )
    async def show_waiting(self) -> None:
        self.close()
        await self._room.show_waiting()

    @view_action("? f1", "help", "Show the keys that work here")
    async def show_help(self) -> None:
        await self.app.push_screen(Help(self, "Servers"))

    @view_action("escape s ctrl+s q ctrl+c", "close", "Close the drawer", essential=True)
    def close(self) -> None:
        self.app.pop_screen()

    async def _control(self, verb: NodeAction) -> None:
        assert self.node, "the action's `unless` rules this out"
        await control_node(self._room, self.node, verb)
