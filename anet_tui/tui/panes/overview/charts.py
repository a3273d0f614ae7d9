"""Throughput, failure rate and cost over time, one above the other."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from rich.segment import Segment
from textual import events
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from anet_tui.formatting.values import counted, dollars, tokens
from anet_tui.tui.input.actions import view_action
from anet_tui.tui.state import clock
from anet_tui.tui.widgets.labels import bar_cell
from anet_tui.tui.widgets.spans import Span, muted, rich_style
from hub.protocol.reports import ActivityQuery, Period


class TimeSpan(NamedTuple):
    name: str
    period: str
    query: ActivityQuery


TIME_SPANS = (
    TimeSpan("30 minutes", "min", ActivityQuery(minutes=1, periods=30)),
    TimeSpan("24 hours", "h", ActivityQuery(minutes=60, periods=24)),
    TimeSpan("7 days", "6h", ActivityQuery(minutes=360, periods=28)),
)

_QUIET = "·"


class Chart(NamedTuple):
    title: str
    total: str
    peak: str
    values: list[float]
    tone: str
    opens: tuple[str, str | None]
    """A pane, and what to go to there."""


def charts_of(periods: Sequence[Period], per: str) -> list[Chart]:
    ended: list[float] = [period.completed + period.failed for period in periods]
    rates = [period.failed / (count or 1) for period, count in zip(periods, ended, strict=True)]
    failed = sum(period.failed for period in periods)
    rate = f"{failed / sum(ended):.0%}, {counted(failed, 'task')}" if failed else "none"
    costs = [period.cost or 0 for period in periods]
    cost, peak_cost = dollars(sum(costs)), dollars(max(costs))
    if all(period.cost is None for period in periods):
        costs = [period.tokens for period in periods]
        cost = f"{tokens(int(sum(costs)))} tokens" if any(costs) else "none reported"
        peak_cost = tokens(int(max(costs)))
    total, peak = counted(int(sum(ended)), "task"), f"{max(ended):,}/{per}"
    return [
        Chart("Throughput", total, peak, ended, "$accent", ("tasks", "completed")),
        Chart("Failures", rate, f"{max(rates):.0%}", rates, "$error", ("tasks", "failed")),
        Chart("Cost", cost, f"{peak_cost}/{per}", costs, "$success", ("nodes", None)),
    ]


def _bars(chart: Chart, width: int, height: int) -> Iterator[list[Span]]:
    count, peak = len(chart.values), max(chart.values) or 1
    # Rounded up, so that no period in which anything happened looks empty.
    heights = [math.ceil(value / peak * height * 8) for value in chart.values]
    cells = [each for each in heights for _ in range(max(width // count, 1))]
    for row in reversed(range(height)):
        line = "".join(bar_cell(cell, row) if cell or row else _QUIET for cell in cells)
        runs = groupby(line, _QUIET.__eq__)
        yield [Span("".join(run), "$muted" if quiet else chart.tone) for quiet, run in runs]


class Charts(Widget, can_focus=True):
    SCOPE = "move"

    def __init__(self) -> None:
        super().__init__(id="charts", classes="box")
        self.time_span = TIME_SPANS[0]
        self._periods: list[Period] = []
        self._placeholder = ""
        self._cursor = 0
        self._area = Size()
        """`size` is nothing while the pane is hidden."""
        self._lines: list[list[Span]] = []

    @property
    def selected(self) -> Chart | None:
        return self._charts()[self._cursor] if self._periods else None

    def on_mount(self) -> None:
        self.set_interval(60, self._draw)

    def on_resize(self) -> None:
        self._area = self.size
        self._draw()

    def show(self, periods: list[Period], placeholder: str = "") -> None:
        self._periods, self._placeholder = periods, placeholder
        if self.border_title != (title := f"Last {self.time_span.name}"):  # It redraws every line.
            self.border_title = title
        self._draw()

    @view_action("j down", "down", "Move down", footer=False)
    def down(self) -> None:
        self._move_to(self._cursor + 1)

    @view_action("k up", "up", "Move up", footer=False)
    def up(self) -> None:
        self._move_to(self._cursor - 1)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if point := event.get_content_offset(self):
            self._move_to(point.y // self._share)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base, self._theme, self._room = self.rich_style, self.app.theme, self.size.width
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        base = self._base
        spans = self._lines[y] if y < len(self._lines) else []
        segments = [Segment(text, base + rich_style(tone, self._theme)) for text, tone in spans]
        return Strip(segments).simplify().adjust_cell_length(self._room, base)

    @property
    def _share(self) -> int:
        return max(self._area.height // 3, 2)

    def _move_to(self, place: int) -> None:
        self._cursor = max(0, min(place, 2))
        self._draw()

    def on_focus(self) -> None:
        self.call_next(self._draw)

    def on_blur(self) -> None:
        self.call_next(self._draw)

    def _charts(self) -> list[Chart]:
        """Build the charts, adding an empty period for each that has passed since the load."""
        last = self._periods[-1]
        passed = (
            int((clock.now() - last.start).total_seconds()) // 60 // self.time_span.query.minutes
        )
        quiet = [Period(start=last.start)] * min(passed, len(self._periods))
        return charts_of([*self._periods, *quiet][len(quiet) :], self.time_span.period)

    def _draw(self) -> None:
        lines, width = [[muted(f" {self._placeholder}")]], max(self._area.width - 2, 1)
        if self._periods:
            lines = []
            for place, chart in enumerate(self._charts()):
                mark = Span("▌" if self.has_focus and place == self._cursor else " ", "$accent")
                left = [Span(f"{chart.title} ", "bold"), Span(chart.total)]
                room = width - sum(len(span.text) for span in left)
                peak = f" peak {chart.peak}" if any(chart.values) else ""
                lines.append([mark, *left, muted(peak.rjust(room) if len(peak) <= room else "")])
                lines += ([Span(" "), *row] for row in _bars(chart, width, self._share - 1))
        before, self._lines = self._lines, lines
        for y, (old, new) in enumerate(zip_longest(before, lines)):
            if old != new:
                self.refresh(Region(0, y, self._area.width, 1))
