"""A node's credit, which is on the hub, together with its limits, which are on its machine."""

from collections.abc import AsyncGenerator
from typing import NamedTuple

from anet_tui.tui.state.network import NetworkState
from hub.client.hub_client import HubClient
from hub.client.pages import pages
from hub.protocol import limits
from hub.protocol.errors import AnetError
from hub.protocol.nodes.models import Node
from hub.protocol.payments.ledger import Balance, LedgerEntry, LedgerQuery
from node.control.models import SpendingReport
from node.payments.limits import Spent

CHART_DAYS = 14


class NodeAccount(NamedTuple):
    node: Node
    funds: Balance
    spending: SpendingReport | None
    problem: str | None = None
    """Why there is no `spending`."""


class Posting(NamedTuple):
    node: Node
    entry: LedgerEntry


def spent_today(spending: SpendingReport) -> Spent:
    return next(iter(spending.days.values()))


def name_of(network: NetworkState, aid: str) -> str | None:
    return next((node.alias for node in network.nodes.values() if node.aid == aid), None)


async def nodes_here(network: NetworkState) -> list[Node]:
    here = await network.aids_here()
    return [node for aid, node in network.credits.holders.items() if aid in here]


async def accounts(network: NetworkState) -> list[NodeAccount]:
    here = {node.id for node in await nodes_here(network)}
    nodes = network.credits.holders.values()
    return [await account_of(network, node, is_here=node.id in here) for node in nodes]


async def account_of(network: NetworkState, node: Node, *, is_here: bool = True) -> NodeAccount:
    funds = await network.hub.balance(LedgerQuery(node=node.id, limit=0))
    if not is_here:
        host = node.host or "its own machine"
        return NodeAccount(
            node, funds, None, f"Its limits and payees are on {host}; see them there."
        )
    try:
        spending = await network.client.daemon.market.spending(node.id, CHART_DAYS)
    except AnetError as error:
        return NodeAccount(node, funds, None, error.message)
    return NodeAccount(node, funds, spending)


async def postings(network: NetworkState) -> AsyncGenerator[Posting, None]:
    """Yield the ledger entries of all the user's nodes, newest first, loading pages lazily."""
    streams = [_postings_of(network.hub, node) for node in network.credits.holders.values()]
    heads = {stream: head for stream in streams if (head := await anext(stream, None))}
    while heads:
        stream = max(heads, key=lambda stream: heads[stream].entry.seq)
        yield heads.pop(stream)
        if head := await anext(stream, None):
            heads[stream] = head


async def _postings_of(hub: HubClient, node: Node) -> AsyncGenerator[Posting, None]:
    async for page in pages(hub.balance, LedgerQuery(node=node.id, limit=limits.PAGE_ROWS)):
        for entry in page.entries:
            yield Posting(node, entry)
