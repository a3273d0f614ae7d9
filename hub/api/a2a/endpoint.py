"""The `/a2a/<node>` routes: a node's card, its key and its JSON-RPC endpoint."""

import asyncio
import importlib
import os
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hub.api.a2a.request import A2aRequest
from hub.api.errors import json_response
from hub.protocol.identity.cards import key_set, unsigned_card
from hub.protocol.identity.signing import Keys
from hub.protocol.nodes.directory import Listing
from hub.services.hub import Hub

_NODE = "/a2a/{node:path}"  # An outside worker's alias may hold a slash.


class A2aEndpoint:
    """The A2A routes. They import the SDK on the first call, as it takes most of a second."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._dispatch: Callable[[Request, A2aRequest], Awaitable[Response]] | None = None
        self.routes = [
            Route(_NODE, self._call, methods=["POST"]),
            Route(f"{_NODE}/.well-known/agent-card.json", self._card),
            Route(f"{_NODE}/.well-known/jwks.json", self._keys),
        ]

    async def _call(self, request: Request) -> Response:
        call = await A2aRequest.of(self._hub, request)
        if self._dispatch is None:
            # The SDK's deprecated tracing would wrap each of its methods.
            os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
            module = await asyncio.to_thread(importlib.import_module, "hub.api.a2a.rpc")
            self._dispatch = module.dispatch
        return await self._dispatch(request, call)

    async def _card(self, request: Request) -> Response:
        call = await A2aRequest.of(self._hub, request)
        node = call.node
        if node.aid and (card := (await self._hub.profiles.entry(call.caller, node.aid)).card):
            return json_response(card)
        url = f"{request.base_url}a2a/{call.node_name}"
        return json_response(unsigned_card(node.alias, Listing(), url, version("anet-tui")))

    async def _keys(self, request: Request) -> Response:
        call = await A2aRequest.of(self._hub, request)
        entry = await self._hub.profiles.entry(call.caller, call.node_name)
        return json_response(key_set(Keys(entry.key_log)))
