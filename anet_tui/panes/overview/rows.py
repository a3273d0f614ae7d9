"""The Overview's four lists."""

from collections import Counter

from anet_tui.panes.approvals.case import named
from anet_tui.panes.overview.traffic import Happening, Link
from anet_tui.room.labels import age_label, task_label
from anet_tui.room.spans import Span, muted
from anet_tui.room.waiting import Item
from anet_tui.screens.server_document import alert_label, seen_label
from anet_tui.widgets.table import Column
from hub.protocol.lifecycle import State
from hub.protocol.servers import Server


def _doing(link: Link) -> Span:
    if not link.lead:
        return Span("")
    task = link.foremost
    text, tone = task_label(task)
    alike = Counter(other.state for other in link.tasks)[task.state]
    text = "✓ done" if task.state is State.COMPLETED else text
    return Span(f"{text} ×{alike}" if alike > 1 else text, tone)


def _about(link: Link) -> Span:
    return muted(link.foremost.skill or link.foremost.title if link.lead else "")


def _alerts(server: Server) -> Span:
    return Span("; ".join(server.alerts) or "It has stopped reporting.")


WAITING: list[Column[Item]] = [
    Column("", lambda item: Span(f"? {item.kind}", "$warning"), 12, fitted=True),
    Column("", lambda item: named(item.node, "bold"), 16, fitted=True),
    Column("", lambda item: named(item.title)),
    Column("", lambda item: named(f"from {item.sender}", "$muted"), 28, True, shown_from=100),
    Column("", lambda item: age_label(item.since), 4),
]
LINKS: list[Column[Link]] = [
    Column("", lambda link: named(link.name, "bold"), 24, True, lead=lambda link: link.lead),
    Column("", _doing, 20, fitted=True),
    Column("", _about, shown_from=60),
]
ALERTS: list[Column[Server]] = [
    Column("", alert_label, 8, fitted=True),
    Column("", lambda server: named(server.hostname, "bold"), 20, fitted=True),
    Column("", lambda server: muted(server.owner), 12, fitted=True),
    Column("", _alerts),
    Column("", seen_label, 9, fitted=True),
]
HAPPENINGS: list[Column[Happening]] = [
    Column("", lambda happening: happening.label, 16, fitted=True),
    Column("", lambda happening: named(happening.who, "bold"), 16, fitted=True),
    Column("", lambda happening: Span(happening.what)),
    Column("", lambda happening: age_label(happening.at), 4),
]
