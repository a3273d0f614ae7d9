"""The Overview pane. It loads data while visible, and otherwise only records events."""

from collections.abc import Callable, Sequence
from typing import Any

from textual.app import ComposeResult
from textual.containers import Container, Horizontal
from textual.widget import Widget

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from anet_tui.tui.input.actions import keyed, view_action
from anet_tui.tui.panes.base.pane import FilterField, Pane
from anet_tui.tui.panes.overview import rows
from anet_tui.tui.panes.overview.charts import TIME_SPANS, Charts
from anet_tui.tui.panes.overview.traffic import KEPT, Traffic
from anet_tui.tui.state.jobs import Coalesced, Job
from anet_tui.tui.state.network import is_fresh_start
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, dotted
from anet_tui.tui.widgets.table import Column, Row, Table
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.messages import MessageFilter
from hub.protocol.servers import Server
from hub.protocol.tasks.lifecycle import OPEN
from hub.protocol.tasks.models import TaskFilter

_FIRST_LOAD = 50


def _table(name: str, columns: list[Column[Row]], key: Callable[[Row], object]) -> Table[Row]:
    table = Table(columns, key, id=name, classes="box")
    table.cursor_needs_focus = True
    return table


def _without_item(pane: "OverviewPane") -> str | None:
    hint = "Nothing is selected; {overview.next_box:tab} goes to the next box."
    return None if pane.table.selected else keyed(hint)


class OverviewPane(Pane):
    SCOPED_CSS = False  # Or no rule could ask whether the screen is wide.
    DEFAULT_CSS = """
    OverviewPane #waiting { max-height: 6; }
    .-wide OverviewPane #waiting { max-height: 8; }
    OverviewPane #middle { height: 2fr; min-height: 8; }
    OverviewPane #map { width: 1fr; }
    OverviewPane #charts { width: 34; height: 100%; }
    .-wide OverviewPane #charts { width: 64; }
    OverviewPane #alerts { display: none; max-height: 4; }
    OverviewPane #lower { height: 1fr; min-height: 3; }
    OverviewPane #map, OverviewPane #events { min-height: 100%; max-height: 100%; }
    """

    def __init__(self, room: Room) -> None:
        super().__init__(room)
        self.search = ""
        self._waiting = _table("waiting", rows.WAITING, lambda item: item.id)
        self._map = _table("map", rows.LINKS, lambda link: link.key)
        self._charts = Charts()
        self._alerts = _table("alerts", rows.ALERTS, lambda alert: alert.key)
        self._events = _table("events", rows.HAPPENINGS, lambda happening: happening.key)
        self._boxes = (self._waiting, self._map, self._charts, self._alerts, self._events)
        self._filter_field = FilterField(self)
        self.table: Table[Any] | Charts = self._waiting
        """The box that the user is in."""
        self._restore()
        self._traffic = Traffic()
        self._servers: list[Server] = []
        self._loaded = False
        self._due: set[Job] = {self._load_traffic, self._load_charts, self._load_servers}
        self._problem: AnetError | None = None
        self._shown: dict[Widget, object] = {}
        self._load = Coalesced(self, self._load_due, pause=0.5, paced=True)
        self._redraw = Coalesced(self, self._draw_soon, pause=0.1, paced=True)

    def compose(self) -> ComposeResult:
        yield self._waiting
        yield Horizontal(self._map, self._charts, id="middle")
        yield from (self._alerts, Container(self._events, id="lower"), self._filter_field)

    def bookmarks(self) -> dict[str, dict[str, Any]]:
        row = self.table.bookmark if isinstance(self.table, Table) else None
        place = {"box": self.table.id, "row": row, "reach": self._charts.time_span.name}
        return {type(self).__name__: place}

    def _restore(self) -> None:
        mark = self.bookmark
        self._charts.time_span = next(
            (r for r in TIME_SPANS if r.name == mark.get("reach")), TIME_SPANS[0]
        )
        self.table = next((b for b in self._boxes if b.id == mark.get("box")), self._waiting)
        if isinstance(self.table, Table):
            self.table.wanted = mark.get("row")

    def enter(self, subject: object = None) -> None:
        self._draw()
        self.take_focus(self.table)
        self._load.request()

    def notice(self, event: Event) -> None:
        self._traffic.notice(event)
        if event.kind == "reset":  # Tasks may have been pruned.
            self._traffic.forget_tasks()
        if is_fresh_start(event):
            self._due |= {self._load_traffic, self._load_charts, self._load_servers}
        elif event.kind == "servers":
            self._due.add(self._load_servers)
        elif event.task and (event.task.state.ended or not event.transition):
            self._due.add(self._load_charts)
        if self.in_front:
            self._redraw.request()
            if self._due:
                self._load.request()

    def network_changed(self) -> None:
        self._redraw.request()

    def on_descendant_focus(self) -> None:
        self.table = next((box for box in self._boxes if box is self.screen.focused), self.table)

    def filter_by(self, search: str) -> None:
        self.search = search.strip()
        self._draw()

    async def _load_due(self) -> None:
        due, self._due, self._problem = self._due, set(), None
        for load in due:
            try:
                await load()
            except AnetError as error:  # The next event asks again.
                self._problem = error
                self._due.add(load)
        self._draw()

    async def _load_traffic(self) -> None:
        hub = self.network.hub
        latest = await hub.tasks(TaskFilter(limit=_FIRST_LOAD))
        still_open = await hub.tasks(TaskFilter(state=sorted(OPEN), limit=KEPT))
        messages = await hub.messages(MessageFilter(limit=_FIRST_LOAD))
        self._traffic.take_in([*latest.tasks, *still_open.tasks], messages.messages)
        self._loaded = True

    async def _load_charts(self) -> None:
        time_span = self._charts.time_span
        periods = await self.network.hub.activity(time_span.query)
        if time_span is self._charts.time_span:
            self._charts.show(periods)

    async def _load_servers(self) -> None:
        self._servers = await self.network.hub.servers()

    async def _draw_soon(self) -> None:
        if self.in_front:
            self._draw()

    def _draw(self) -> None:
        network, traffic = self.network, self._traffic
        traffic.know(network.nodes.values())
        unloaded = self._problem.message if self._problem else network.unloaded
        waiting = network.waiting
        title = f"Waiting for you ({len(waiting.items)})" if waiting.items else "Waiting for you"
        calm = "Nothing needs you." if waiting.loaded else unloaded
        self._fill(self._waiting, title, waiting.items, calm, lambda i: (i.kind, i.node, i.title))

        idle = "No tasks yet. Send one from Chat." if self._loaded else unloaded
        self._fill(self._map, "Who asks whom", traffic.links(), idle, lambda link: (link.name,))
        if not self._charts.selected:
            self._charts.show([], unloaded)

        paused = rows.pause_alerts(network.nodes.values())
        alerting = rows.host_alerts(self._servers)
        title = " · ".join(["Paused"] * bool(paused) + ["Host alerts"] * bool(alerting))
        self._fill(
            self._alerts, title, paused + alerting, "", lambda alert: (alert.who, alert.what)
        )
        self._alerts.display = bool(title)
        if self.table is self._alerts and not title:
            self._go_to(self._events)

        quiet = "Nothing has happened yet." if self._loaded else unloaded
        well = f"{counted(len(self._servers), 'host')}, no alerts"
        self._fill(
            self._events,
            "Recent events",
            list(traffic.happenings),
            quiet,
            lambda happening: (happening.label.text, happening.who, happening.what),
            well if self._servers and not alerting else "",
        )
        if self.table is not self._events:
            self._events.top()  # Only while someone is in it does it hold still.
        self.refresh_bindings()

    def _fill(
        self,
        table: Table[Row],
        title: str,
        found: Sequence[Row],
        empty: str,
        texts: Callable[[Row], Sequence[str]],
        remark: str = "",
    ) -> None:
        if words := self.search.casefold().split():
            found = [r for r in found if all(w in " ".join(texts(r)).casefold() for w in words)]
            empty = f"Nothing matches /{self.search}."
        stale = bool(self.network.problem or self._problem)
        if self._shown.get(table) == (shown := (found, empty, self.search, stale, remark)):
            return
        self._shown[table] = shown
        table.show(found, empty)
        search = Span(f"/{safe_line(self.search)}", "$warning") if self.search else None
        table.border_title = content(*dotted(Span(title), search))
        note = Span("out of date", "bold $error") if stale else Span(remark)
        table.border_subtitle = content(note) if note.text else None

    def _go_to(self, box: "Table[Any] | Charts") -> None:
        self.table = box
        self.take_focus(box)

    def _step(self, by: int) -> None:
        boxes = [box for box in self._boxes if box.display]
        self._go_to(boxes[(boxes.index(self.table) + by) % len(boxes)])

    @view_action("enter", "open", "Open the item's detail", unless=_without_item)
    async def open_item(self) -> None:
        show = self.room.show
        if self.table is self._waiting:
            await show("approvals", self._waiting.selected)
        elif self.table is self._map and (link := self._map.selected):
            await show("tasks", link.foremost)
        elif self.table is self._charts and (chart := self._charts.selected):
            await show(*chart.opens)
        elif self.table is self._alerts and (alert := self._alerts.selected):
            if not isinstance(alert.subject, Server):
                await show("nodes", alert.subject)
                return
            from anet_tui.tui.panes.servers.drawer import ServersDrawer

            drawer = ServersDrawer(self.room)
            drawer.hosts.wanted = alert.key
            await self.app.push_screen(drawer)
        elif happening := self._events.selected:
            await show(happening.pane, happening.subject)

    @view_action("tab right", "next box", "Go to the next box", essential=True)
    def next_box(self) -> None:
        self._step(1)

    @view_action("shift+tab left", "previous box", "Go to the previous box", footer=False)
    def previous_box(self) -> None:
        self._step(-1)

    @view_action("t", "time span", "Chart 30 minutes, a day or a week")
    def next_reach(self) -> None:
        charts = self._charts
        charts.time_span = TIME_SPANS[(TIME_SPANS.index(charts.time_span) + 1) % len(TIME_SPANS)]
        charts.show([], self.network.unloaded)
        self._due.add(self._load_charts)
        self._load.request()

    @view_action("/", "filter", "Filter the lists as you type")
    def start_filter(self) -> None:
        self._filter_field.value = self.search
        self._filter_field.display = True
        self.take_focus(self._filter_field)

    @view_action(
        "escape", "back", "Clear the filter", when=lambda pane: pane.search, essential=True
    )
    def back(self) -> None:
        self.filter_by("")
