"""The two lines above every pane: the network's counts, and the panes' tabs."""

from collections import Counter
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widgets import Static

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import spent
from anet_tui.tui.input.actions import first_key
from anet_tui.tui.panes.registry import PANES
from anet_tui.tui.widgets.bars import Tabs
from anet_tui.tui.widgets.spans import Span, content, dotted, muted

if TYPE_CHECKING:
    from anet_tui.tui.state.network import NetworkState

_NAME = Span("anet", "bold $accent")
_LONGEST_NAME = 20


def _shortened(name: str) -> str:
    """Truncate a name, so that it cannot push the counts off the line."""
    return Content(safe_line(name)).truncate(_LONGEST_NAME, ellipsis=True).plain


class Counts(Static):
    _network: "NetworkState | None" = None

    def __init__(self) -> None:
        super().__init__(content(*dotted(_NAME, muted("connecting…"))))

    def on_resize(self) -> None:
        if self._network:
            self.show(self._network)

    def show(self, network: "NetworkState") -> None:
        self._network = network
        if not (network.loaded and network.me):
            state = Span("not connected", "$error") if network.problem else muted("connecting…")
            self.update(content(*dotted(_NAME, state)), layout=False)
            return
        nodes = network.nodes.values()
        statuses = Counter(node.status.value for node in nodes)
        online = statuses["idle"] + statuses["working"] + statuses["paused"]
        paused = [node.pause for node in nodes if node.pause]
        why = " (limit)" if any(pause.cause == "limit" for pause in paused) else ""
        why = " (login)" if any(pause.cause == "login" for pause in paused) else why
        running = sum(node.running for node in nodes)
        queued = sum(node.queued for node in nodes)
        waiting = len(network.waiting.items)
        key = "".join(f" ({key})" for key in first_key(self, "room.show_waiting", "w"))
        held = sum(node.held for node in nodes if not network.is_mine(node.owner_id))
        cost = spent(network.spending.today)
        name = Span(_shortened(network.me.network))
        in_queues = Span(f"{queued} queued", "" if queued else "$muted")
        at_work = Span(f"{running} running", "$accent" if running else "$muted")
        for_others = Span(f"{held} held") if held else None
        credits = network.credits.total
        in_credit = Span(f"{credits:,} cr") if credits else None
        spans = [
            _NAME,
            name,
            muted("read only") if network.me.role == "viewer" or network.access.readonly else None,
            Span(f"{waiting} WAITING FOR YOU{key}", "bold $warning") if waiting else None,
            Span("out of date", "bold $error") if network.problem else None,
            Span(f"{len(paused)} PAUSED{why}", "bold $warning") if paused else None,
            Span(f"{online}/{len(nodes)} online") if nodes else muted("no nodes"),
            at_work,
            in_queues,
            for_others,
            Span(f"{statuses['error']} in error", "bold $error") if statuses["error"] else None,
            in_credit,
            Span(f"{cost} today") if cost else None,
        ]
        for spare in (in_queues, for_others, _NAME, at_work, name, in_credit):
            if content(*dotted(*spans)).cell_length > self.size.width:
                spans = [span for span in spans if span is not spare]
        if (line := content(*dotted(*spans))) != self.content:
            self.update(line, layout=False)


class PaneTabs(Tabs):
    """The panes' tabs. If space is short, the Servers tab is dropped, then titles shortened."""

    def __init__(self, current: str) -> None:
        self._waiting = 0
        labels = {pane.name: f" {pane.key} {pane.title} " for pane in PANES}
        super().__init__(labels, current, "bold reverse $accent")

    def on_resize(self) -> None:
        self.redraw()

    def count_waiting(self, count: int) -> None:
        if count != self._waiting:
            self._waiting, self._urgent = count, {"approvals"} if count else set()
            self.redraw()

    def redraw(self) -> None:
        def label(name: str, key: str, title: str) -> str:
            return f" {' '.join([*first_key(self, f'room.show_{name}', key), title])} "

        def too_long() -> bool:  # Room is kept for a count, so that one never moves the others.
            shared = sum(len(each) - 1 for each in labels.values())
            return shared + len(f" ({self._waiting})") > self.size.width

        labels = {pane.name: label(pane.name, pane.key, pane.title) for pane in PANES}
        labels["servers"] = label("servers", "s", "Servers")
        if too_long():
            del labels["servers"]
        for pane in PANES:
            if pane.short_title and too_long():
                labels[pane.name] = label(pane.name, pane.key, pane.short_title)
        if self._waiting:
            labels["approvals"] = f"{labels['approvals'].rstrip()}({self._waiting}) "
        self._labels = labels
        self.show(self._current)
