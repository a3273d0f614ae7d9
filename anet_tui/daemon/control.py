"""The control socket's HTTP API and its access checks.

Anyone who can open the socket can also read the home's files. A command with ANET_TOKEN acts as
that token's holder.
"""

import asyncio
from typing import TYPE_CHECKING, Annotated

from fastapi import Body, Depends, FastAPI, Request

from anet_tui.daemon.hub import HubSide
from anet_tui.daemon.options import options_routes
from anet_tui.settings import HomeConfig
from channels.control.routes import channel_routes
from hub.api.errors import translate_errors
from hub.api.middleware import token_of
from hub.protocol.errors import AnetError, Reason
from hub.protocol.versions import PROTOCOL_HEADER, require_same_protocol
from hub.services.hub import Hub
from node.control.routes import node_routes
from node.fleet import Fleet
from node.gateway.control_routes import gateway_routes
from node.home import Home
from node.mcp.parent_process import descends_from_agent, not_for_agents
from node.mcp.routes import mcp_routes
from node.mcp.token import PREFIX
from node.mcp.tools import ROUTE_PREFIX

if TYPE_CHECKING:
    from anet_tui.daemon.daemon import Daemon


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


def control_app(daemon: "Daemon") -> FastAPI:
    async def operator(request: Request) -> None:
        await require_operator(daemon.home, daemon.hub, token_of(request))

    async def hub_operator(request: Request) -> None:
        await require_hub_operator(daemon.home, daemon.hub, token_of(request))

    async def confined(request: Request) -> None:
        require_same_protocol(request.headers.get(PROTOCOL_HEADER), "daemon")
        confine_mcp(token_of(request), request.scope["path"])

    async def no_agent(request: Request) -> None:
        await refuse_agents(daemon.fleet, request.client.port if request.client else 0)

    app = FastAPI(openapi_url=None, dependencies=[Depends(confined)])
    app.include_router(
        mcp_routes(daemon.fleet, daemon.hub.operator, daemon.closing),
        dependencies=[Depends(no_agent)],
    )
    app.include_router(node_routes(daemon.fleet), dependencies=[Depends(operator)])
    app.include_router(daemon.eraser.routes(), dependencies=[Depends(operator)])
    app.include_router(channel_routes(daemon.channels), dependencies=[Depends(operator)])
    app.include_router(gateway_routes(daemon.gateway), dependencies=[Depends(operator)])
    app.include_router(daemon.relay.routes(), dependencies=[Depends(operator)])
    app.include_router(options_routes(daemon.fleet, operator, hub_operator))
    app.get("/status", response_model=None)(daemon.status)
    app.get("/dependents")(daemon.dependents)

    def own_hub() -> Hub:
        if daemon.hub.own is None:
            raise AnetError(
                Reason.WRONG_STATE, f"The hub runs at {daemon.hub.url}; do this on that machine."
            )
        return daemon.hub.own

    @app.get("/hub")
    async def hub() -> dict[str, str]:
        return {"url": daemon.hub.url}

    @app.post("/keep", status_code=204)
    async def keep() -> None:
        daemon.persistent = True

    @app.post("/hub/sign-in", status_code=204, dependencies=[Depends(hub_operator)])
    async def sign_in_as_admin() -> None:
        admin = await own_hub().accounts.sign_in_admin()
        HomeConfig.update(daemon.home, token=admin.token, network_id=admin.network_id)

    @app.post("/hub/reset-user", dependencies=[Depends(hub_operator)])
    async def reset_user(username: Annotated[str, Body(embed=True)]) -> dict[str, str]:
        token = HomeConfig.read(daemon.home).token or ""
        try:
            ours = (await own_hub().authenticator.authenticate(token)).user_id
        except AnetError:
            ours = None
        signed_in, password = await own_hub().accounts.reset_password(username)
        if signed_in.user.user_id == ours:  # The reset has just revoked this home's token.
            HomeConfig.update(daemon.home, token=signed_in.token)
        return {"password": password}

    translate_errors(app)
    return app
