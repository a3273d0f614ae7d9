"""The Overview's four lists."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from anet_tui.tui.dialogs.bulk import listed
from anet_tui.tui.panes.approvals.case import named
from anet_tui.tui.panes.overview.traffic import Handoff, Happening
from anet_tui.tui.panes.servers.document import alert_label, seen_label
from anet_tui.tui.state.approvals import QueueItem
from anet_tui.tui.widgets.labels import age_label, pause_sentence, status_label, task_label
from anet_tui.tui.widgets.spans import Span, muted
from anet_tui.tui.widgets.table import Column
from hub.protocol.nodes.models import Node, NodeStatus
from hub.protocol.nodes.pause import notices
from hub.protocol.servers import Server
from hub.protocol.tasks.lifecycle import State


def _doing(link: Handoff) -> Span:
    if not link.lead:
        return Span("")
    task = link.foremost
    text, tone = task_label(task)
    alike = Counter(other.state for other in link.tasks)[task.state]
    text = "✓ done" if task.state is State.COMPLETED else text
    return Span(f"{text} ×{alike}" if alike > 1 else text, tone)


def _about(link: Handoff) -> Span:
    return muted(link.foremost.skill or link.foremost.title if link.lead else "")


class Alert(NamedTuple):
    """A host with a problem, or the nodes that are paused for the same cause."""

    key: str
    label: Span
    who: str
    what: str
    subject: Server | Node
    owner: str = ""
    seen: Span = Span("")


def host_alerts(servers: Iterable[Server]) -> list[Alert]:
    return [
        Alert(
            host.id,
            alert_label(host),
            host.hostname,
            "; ".join(host.alerts) or "It has stopped reporting.",
            host,
            host.owner,
            seen_label(host),
        )
        for host in servers
        if host.alerts or host.stale
    ]


def pause_alerts(nodes: Iterable[Node]) -> list[Alert]:
    """Return an alert per pause. Limits and logins come first, as the user did not cause them."""
    paused = {node.alias: node for node in nodes if node.pause}
    found = sorted(notices(paused.values()), key=lambda notice: not notice.pause.by_provider)
    label = status_label(NodeStatus.PAUSED)
    return [
        Alert(pause.id, label, listed(aliases), pause_sentence(pause), paused[aliases[0]])
        for pause, aliases in found
    ]


WAITING: list[Column[QueueItem]] = [
    Column("", lambda item: Span(f"? {item.kind}", "$warning"), 12, fitted=True),
    Column("", lambda item: named(item.node, "bold"), 16, fitted=True),
    Column("", lambda item: named(item.title)),
    Column("", lambda item: named(f"from {item.sender}", "$muted"), 28, True, shown_from=100),
    Column("", lambda item: age_label(item.since), 4),
]
LINKS: list[Column[Handoff]] = [
    Column("", lambda link: named(link.name, "bold"), 24, True, lead=lambda link: link.lead),
    Column("", _doing, 20, fitted=True),
    Column("", _about, shown_from=60),
]
ALERTS: list[Column[Alert]] = [
    Column("", lambda alert: alert.label, 8, fitted=True),
    Column("", lambda alert: named(alert.who, "bold"), 20, fitted=True),
    Column("", lambda alert: muted(alert.owner), 12, fitted=True),
    Column("", lambda alert: Span(alert.what)),
    Column("", lambda alert: alert.seen, 9, fitted=True, shown_from=100),
]
HAPPENINGS: list[Column[Happening]] = [
    Column("", lambda happening: happening.label, 16, fitted=True),
    Column("", lambda happening: named(happening.who, "bold"), 16, fitted=True),
    Column("", lambda happening: Span(happening.what)),
    Column("", lambda happening: age_label(happening.at), 4),
]
