"""The detail view of one host: its alerts and its usage history."""

from collections.abc import Iterator
from itertools import cycle

from anet_tui.formatting.servers import ALERT_GLYPHS, CHARTS, gigabytes, percent, sparkline
from anet_tui.tui.state import clock
from anet_tui.tui.widgets import labels
from anet_tui.tui.widgets.blocks import Block, Styled
from anet_tui.tui.widgets.spans import Span, muted
from hub.protocol.servers import RANGES, Server, ServerHealth

_TONES = {"green": "$success", "yellow": "$warning", "red": "$error"}


def alert_label(server: Server) -> Span:
    level = server.alert_level
    return Span(f"{ALERT_GLYPHS[level]} {level}", _TONES[level])


def seen_label(server: Server) -> Span:
    age = labels.age_label(server.last_seen)
    return Span(f"stale {age.text}", "$warning") if server.stale else age


def server_document(server: Server, health: ServerHealth | None) -> Iterator[Block]:
    """Yield a host's alerts and charts. The charts are blank until `health` has loaded."""
    tone = _TONES[server.alert_level]
    if server.alerts:
        yield Styled((Span("; ".join(server.alerts), tone),), Span("! ", tone))
    widths = {span: minutes // step for span, (minutes, step) in RANGES.items()}
    spans = "".join(f"{span:<{width}}  " for span, width in widths.items())
    yield Styled((muted(spans + ("last" if server.stale else "now")),), muted("USED    "))
    latest = {
        "cpu": percent(server.cpu_percent),
        "memory": _used(server.mem_avail_gb, server.mem_total_gb),
        "disk": _used(server.disk_avail_gb, server.disk_total_gb),
    }
    # Full bars touch the row above, so neighbours differ in colour.
    for chart, colour in zip(CHARTS, cycle(("$accent", "$muted"))):
        lines = "".join(
            f"{sparkline(health, span, chart, clock.now()) if health else '':<{width}}  "
            for span, width in widths.items()
        )
        yield Styled((Span(lines, colour), Span(latest[chart])), muted(f"{chart:<8}"))


def _used(free: float | None, total: float | None) -> str:
    if free is None or not total:
        return "-"
    return f"{percent(max(100 - 100 * free / total, 0))} of {gigabytes(total)}"
