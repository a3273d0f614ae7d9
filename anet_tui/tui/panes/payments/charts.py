"""Charts of a node's spending, against each limit and by day."""

from collections.abc import Iterator

from anet_tui.tui.panes.payments.accounts import spent_today
from anet_tui.tui.widgets.blocks import Block, Heading, Styled, note
from anet_tui.tui.widgets.labels import bar_cell
from anet_tui.tui.widgets.spans import Span, muted
from node.control.models import SpendingReport
from node.payments.limits import LIMITS

MEANINGS = {
    "auto_max": "one payment, with nobody asked",
    "agent_max": "one payment by its agent",
    "agent_daily_max": "a day's payments by its agent",
    "explicit_max": "one payment by you",
    "daily_max": "all of a day's payments",
}

_CHART_ROWS = 4
_GAUGE_CELLS = 10


def limit_lines(spending: SpendingReport) -> Iterator[Block]:
    today = spent_today(spending)
    used = {"agent_daily_max": today.by_agent, "daily_max": today.total}
    width = max(len(f"{getattr(spending.policy, name):,}") for name in LIMITS)
    for name in LIMITS:
        limit = getattr(spending.policy, name)
        spans = [Span(f"{limit:>{width},}  ", "bold"), muted(f"{MEANINGS[name]:<31}")]
        if name in used and (limit or used[name]):
            spans += _gauge(used[name], limit)
        yield Styled(tuple(spans), muted(f"{name:<17}"))


def _gauge(used: int, limit: int) -> list[Span]:
    full = used >= limit
    cells = _GAUGE_CELLS if full else used * _GAUGE_CELLS // limit
    tone = "$warning" if full else "$accent"
    return [
        Span("█" * cells, tone),
        muted("░" * (_GAUGE_CELLS - cells)),
        Span(f" {used:,} today", tone),
    ]


def chart(spending: SpendingReport) -> Iterator[Block]:
    days = {day: spent.total for day, spent in sorted(spending.days.items())}
    peak = max(days.values())
    yield Heading(f"Spent in {len(days)} days: {sum(days.values()):,}")
    if not peak:
        yield note("Nothing. A quote that it may not pay by itself waits in Approvals.")
        return
    # Rounded up, so that no day with a payment looks empty.
    heights = [-(-amount * _CHART_ROWS * 8 // peak) for amount in days.values()]
    scale = f"{peak:,}"
    for row in reversed(range(_CHART_ROWS)):
        bars = " ".join(bar_cell(height, row) * 2 for height in heights)
        axis = f"{scale} ┤" if row == _CHART_ROWS - 1 else "│"
        yield Styled((Span(bars, "$accent"),), muted(axis.rjust(len(scale) + 2)), one_line=True)
    dates = " ".join(f"{day:%d}" for day in days)
    yield Styled((muted(dates),), muted(" " * (len(scale) + 2)), one_line=True)
