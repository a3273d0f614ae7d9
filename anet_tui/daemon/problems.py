"""What keeps the daemon or its hub from working. Each node's own trouble is in its row."""

import asyncio

from anet_tui.daemon.hub_side import HubSide
from hub.client.hub_client import HubClient
from hub.protocol.background import failing
from hub.protocol.errors import AnetError, Reason
from hub.protocol.open_files import own_shortage
from node.control.status import Problem
from node.fleet import Fleet

_HUB_SECONDS = 3
# The hub, a token or a channel is asked afresh for these, while a loop only knows its last try.
_CHECKED_ELSEWHERE = (Reason.HUB_UNREACHABLE, Reason.UNAUTHORIZED, Reason.NETWORK_DENIED)


async def problems(hub: HubSide, fleet: Fleet, reachable: bool) -> list[Problem]:
    """`reachable` is whether the daemon's own hub, if it has one, reaches its database."""
    of_hub = hub.own.health.problem(reachable) if hub.own else await _ask_joined(hub)
    found = [(check, e) for check, e in (("hub", of_hub), ("limits", own_shortage())) if e]
    explained = {*_CHECKED_ELSEWHERE, *(error.reason for _, error in found)}
    of_nodes = {member.node.background for member in fleet.members if member.node}
    by_cause = {
        loop.cause: loop.problem()
        for loop in reversed(failing())
        if loop.owner not in of_nodes and not (loop.refusal and loop.refusal.reason in explained)
    }
    found += [("job", error) for error in reversed(by_cause.values())]
    return [Problem(check=check, reason=e.reason, message=e.message) for check, e in found]


async def _ask_joined(hub: HubSide) -> AnetError | None:
    try:
        async with asyncio.timeout(_HUB_SECONDS):
            return await HubClient(hub.access.connection).problem()
    except AnetError as error:
        return error
    except TimeoutError:
        return AnetError(
            Reason.HUB_UNREACHABLE,
            f"The hub at {hub.url} did not answer within {_HUB_SECONDS} s; check that it runs, "
            "with `anet status` on its machine.",
        )
