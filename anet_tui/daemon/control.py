"""The HTTP API on the control socket. Anyone who can open it can also read the home's files."""

from typing import TYPE_CHECKING, Annotated

from fastapi import Body, Depends, FastAPI, Request

from anet_tui.daemon.callers import (
    confine_mcp,
    refuse_agents,
    require_hub_operator,
    require_operator,
)
from anet_tui.daemon.options import options_routes
from anet_tui.settings import HomeConfig
from channels.control.routes import channel_routes
from hub.api.errors import translate_errors
from hub.api.middleware import token_of
from hub.protocol.errors import AnetError, Reason
from hub.protocol.versions import PROTOCOL_HEADER, require_same_protocol
from hub.services.hub import Hub
from node.control.routes import node_routes
from node.gateway.control_routes import gateway_routes
from node.mcp.routes import mcp_routes

if TYPE_CHECKING:
    from anet_tui.daemon.daemon import Daemon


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
