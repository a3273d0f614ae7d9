"""A node's `agent://` address: from this machine's gateway, or else from its signed card."""

from typing import NamedTuple

from anet_tui.tui.state.network import NetworkState
from hub.protocol.errors import AnetError
from hub.protocol.identity.cards import signed_address, verify_card
from hub.protocol.identity.signing import Keys
from hub.protocol.nodes.models import Node


class NodeAddress(NamedTuple):
    url: str | None = None
    why_not: str | None = None


async def address_of(network: NetworkState, node: Node) -> NodeAddress:
    try:
        gateway = network.gateway.status
        if gateway and gateway.on and node.aid in await network.aids_here():
            return NodeAddress(gateway.address_of(node.alias))
        aid = node.aid if node.published else None
        return NodeAddress(await _on_card(network, aid) if aid else None)
    except AnetError as error:
        return NodeAddress(why_not=error.message)


async def _on_card(network: NetworkState, aid: str) -> str | None:
    entry = await network.hub.entry(aid)
    if entry.card is None:
        return None
    verify_card(entry.card, Keys(entry.key_log, aid))
    return signed_address(entry.card)
