"""Access checks for the control socket. A command with ANET_TOKEN acts as that token's holder."""

import asyncio

from anet_tui.daemon.hub import HubSide
from anet_tui.settings import HomeConfig
from hub.protocol.errors import AnetError, Reason
from node.fleet import Fleet
from node.home import Home
from node.mcp.parent_process import descends_from_agent, not_for_agents
from node.mcp.token import PREFIX
from node.mcp.tools import ROUTE_PREFIX


def confine_mcp(token: str, path: str) -> None:
    """Refuse an `anet mcp` token outside its own routes. Runs on every route, new ones too."""
    if token.startswith(PREFIX) and not path.startswith(f"{ROUTE_PREFIX}/"):
        raise AnetError(
            Reason.PERMISSION_DENIED,
            "This token is for the tools of `anet mcp` alone; ask the operator for anything else.",
        )


async def refuse_agents(fleet: Fleet, pid: int) -> None:
    """Refuse a process started by a node's agent. `anet mcp` would give it operator rights."""
    agents = {root for m in fleet.members if m.node for root in m.node.processes.pids()}
    if await asyncio.to_thread(descends_from_agent, pid, agents):
        raise not_for_agents()


async def require_operator(home: Home, hub: HubSide, token: str) -> None:
    """Refuse any token that is not the operator's. Agents always carry their own token."""
    if not _is_foreign(home, token):
        return
    try:
        holder = await hub.holder(token).whoami()
        if holder.user_id == (await hub.access.owner(None).whoami()).user_id:
            return
    except AnetError as error:
        if error.transient:
            raise
    raise _not_the_operator()


async def require_hub_operator(home: Home, hub: HubSide, token: str) -> None:
    """Require the hub admin's rights, so that a token for one network cannot gain them."""
    if hub.own and _is_foreign(home, token):
        try:
            (await hub.own.authenticator.authenticate(token)).require_hub_admin()
        except AnetError:
            raise _not_the_operator() from None


def _is_foreign(home: Home, token: str) -> bool:
    return token not in ("", HomeConfig.read(home).token)


def _not_the_operator() -> AnetError:
    return AnetError(
        Reason.PERMISSION_DENIED,
        "Only this machine's operator may do this, and the token in ANET_TOKEN is not theirs; "
        "ask them, or use the token in the home's config.json.",
    )
