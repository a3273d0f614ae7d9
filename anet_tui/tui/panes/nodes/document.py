"""A node as a document: why it cannot work, what it is, and the end of its log."""

from collections.abc import Iterator

from anet_tui.formatting.values import counted, dollars, tokens
from anet_tui.tui.input.actions import keyed
from anet_tui.tui.state.addresses import NodeAddress
from anet_tui.tui.state.clock import today
from anet_tui.tui.state.network import NetworkState
from anet_tui.tui.widgets.blocks import GAP, Block, Heading, Styled, fact, note
from anet_tui.tui.widgets.labels import local_time, pause_sentence, status_label
from anet_tui.tui.widgets.spans import Span, dotted, muted
from hub.protocol.nodes.models import Node, NodeStatus
from hub.protocol.reports import DailyUsage
from node.runtimes.catalog import RUNTIMES

_NEXT_KEYS = {
    NodeStatus.STOPPED: "Its tasks wait until {nodes.start:u} starts it.",
    NodeStatus.ERROR: "Press {nodes.restart:r} to restart it once that is put right, "
    "or {nodes.delete:d} to delete it.",
    NodeStatus.OFFLINE: "Its daemon is not connected; its tasks wait until it returns.",
}
_PUBLISHED = {
    True: "yes: other networks can find it and send it work",
    False: "no: only this network reaches it",
}


def matching(nodes: dict[str, Node], search: str) -> list[Node]:
    def words(node: Node) -> str:
        known = (node.alias, node.status, node.runtime, node.model, node.owner, node.host)
        return " ".join(filter(None, known))

    return [node for node in nodes.values() if search.casefold() in words(node).casefold()]


def node_document(network: NetworkState, node: Node, address: NodeAddress) -> Iterator[Block]:
    status = status_label(node.status)
    yield Styled(
        dotted(
            status,
            Span(f"{node.running} of {node.concurrency} running"),
            Span(f"{node.queued} queued"),
            Span(f"{node.held} held", "$warning") if node.held else None,
        )
    )
    if pause := node.pause:
        yield note(f"Paused: {pause_sentence(pause)}", "$warning")
        if network.is_mine(node.owner_id) and (pause.by_provider or pause.cause == "operator"):
            effect = "tries again now." if pause.by_provider else "resumes it."
            yield note(keyed("{nodes.resume:p} ") + effect)
    if node.detail:
        yield note(node.detail, status.tone)
    if node.status in _NEXT_KEYS and node.aid and network.is_mine(node.owner_id):
        yield note(keyed(_NEXT_KEYS[node.status]))
    if address.url:
        hint = keyed("\n{nodes.copy_address:Y} copies it.")
        yield fact("Address", Span(address.url), muted(hint))
    elif address.why_not:
        yield fact("Address", Span(address.why_not, "$warning"))
    days = [row for row in network.spending.days if row.node_id == node.id]
    if days:
        of_today = (_used(row) for row in days if row.day == today())
        yield fact("Today", *next(of_today, (muted("nothing"),)))
    if node.runtime:
        info = RUNTIMES.get(node.runtime)
        yield fact("Runtime", *dotted(Span(node.runtime), muted(info.summary) if info else None))
    offline_since = node.last_seen_at if node.status is NodeStatus.OFFLINE else None
    facts = {
        "Model": node.model,
        "Folder": node.workdir,
        "Owner": f"{node.owner} on {node.host}" if node.host else node.owner,
        "Last seen": offline_since and local_time(offline_since),
        "Published": node.aid and _PUBLISHED[node.published],
        "AID": node.aid or "none, as it is an outside worker",
    }
    yield from (fact(name, Span(value)) for name, value in facts.items() if value)
    if earlier := [row for row in days if row.day != today()]:
        yield from (GAP, Heading("Recent days"))
        yield from (fact(f"{row.day:%a %d}", *_used(row)) for row in earlier)


def _used(row: DailyUsage) -> tuple[Span, ...]:
    return dotted(
        None if row.cost is None else Span(dollars(row.cost)),
        Span(f"{tokens(row.input_tokens)} tokens in, {tokens(row.output_tokens)} out"),
        muted(counted(row.tasks, "run")),
    )
