"""The status of this machine's nodes, from the hub if it answers, or else from local state."""

import asyncio
import contextlib
from collections.abc import Callable

from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Node
from hub.protocol.nodes.pause import notices
from node.control.status import LocalNode
from node.fleet import Fleet, FleetMember, token_refused

_HUB_SECONDS = 3
Wording = Callable[[AnetError], str]


async def as_hub_sees(fleet: Fleet) -> list[Node]:
    nodes = []
    with contextlib.suppress(AnetError, TimeoutError):
        async with asyncio.timeout(_HUB_SECONDS):
            for network_id in {m.credentials.network_id for m in fleet.members if m.credentials}:
                nodes += await fleet.hub.owner(network_id).nodes()
    return nodes


async def local_nodes(fleet: Fleet, worded: Wording) -> list[LocalNode]:
    for member in fleet.members:
        if member.node:
            member.node.look()
    known = {node.id: node for node in await as_hub_sees(fleet)}
    here = {m: known.get(m.credentials.node_id) if m.credentials else None for m in fleet.members}
    said = {notice.pause.id: notice.text for notice in notices(filter(None, here.values()))}
    return [
        _describe(member, node, said[node.pause.id] if node and node.pause else None, worded)
        for member, node in here.items()
    ]


def _describe(
    member: FleetMember, on_hub: Node | None, notice: str | None, worded: Wording
) -> LocalNode:
    node, status, problem = member.node, "error", member.problem
    if node and node.connection.problem:
        status, problem = "offline", node.connection.problem
    elif node:
        status, problem = "working" if node.worker.running else node.presence().status, node.trouble
        status = "error" if problem else on_hub.status if on_hub else status
    revoked = problem and problem.reason is Reason.UNAUTHORIZED and "disabled" not in problem.facts
    if revoked and node and member.credentials:
        problem = token_refused(member.credentials.node_id)
    return LocalNode(
        alias=on_hub.alias if on_hub else member.folder.alias,
        aid=member.aid,
        runtime=node.config.runtime if node and node.config else None,
        status=status,
        reason=problem.reason if problem else None,
        detail=worded(problem) if problem else None,
        notice=notice,
        unsent=node.worker.reporting.unsent.notice() if node else None,
    )
