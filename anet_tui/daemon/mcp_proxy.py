"""A loopback proxy to the hub's MCP server, as agents cannot pin a certificate or switch hubs."""

import contextlib
from collections.abc import AsyncIterator

import httpx
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from anet_tui.daemon.sockets import serving_on_loopback
from hub.api.errors import refusal
from hub.client.http import connection_pool
from hub.protocol.errors import AnetError, Reason

_PASSED_ON = ("authorization", "accept", "content-type", "mcp-")


@contextlib.asynccontextmanager
async def tools_url(hub_url: str, certificate: str | None) -> AsyncIterator[str]:
    """Yield the MCP URL for agents, proxied if needed. The proxy has no token or rights."""
    if certificate is None and "," not in hub_url:
        yield f"{hub_url}/mcp"
        return
    async with connection_pool(hub_url, certificate) as hub:

        async def relay(request: Request) -> Response:
            headers = [(k, v) for k, v in request.headers.raw if k.decode().startswith(_PASSED_ON)]
            try:
                answer = await hub.post("/mcp", content=request.stream(), headers=headers)
            except httpx.TransportError:
                away = AnetError(Reason.HUB_UNREACHABLE, "The hub does not answer; try again.")
                return refusal(away, "/mcp")
            return Response(
                answer.content, answer.status_code, None, answer.headers.get("content-type")
            )

        app = Starlette(routes=[Route("/mcp", relay, methods=["POST"])])
        async with serving_on_loopback(app) as address:
            yield f"{address}/mcp"
