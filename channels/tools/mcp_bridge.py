"""The hub's MCP server with a channel's tools added, for one run.

Every runtime that takes MCP servers loads the hub's, so none needs to know of channels.
"""

import contextlib
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

import httpx
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from channels.platform import Json
from hub.client.free_bodies import releasing
from hub.protocol.errors import AnetError
from node.runtimes.base import HubTools

PREFIX = "channel_"

Call = Callable[[str, Json], Awaitable[Json]]


class McpBridge:
    def __init__(
        self, hub: HubTools, http: httpx.AsyncClient, tools: Sequence[Json], call: Call
    ) -> None:
        self._hub = hub
        self._http = http
        self._tools = {PREFIX + tool["name"]: tool for tool in tools}
        self._call = call

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, hub: HubTools, tools: Sequence[Json], call: Call
    ) -> AsyncIterator["McpBridge"]:
        plain = hub.url.startswith("http://")  # Which needs no certificates loaded, and no proxy.
        async with httpx.AsyncClient(
            timeout=None, verify=not plain, trust_env=not plain, event_hooks=releasing()
        ) as http:
            yield cls(hub, http, tools, call)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._answer(Request(scope, receive))
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        shown = request.headers.get("authorization", "").encode()
        if not secrets.compare_digest(shown, f"Bearer {self._hub.token}".encode()):
            return Response(status_code=401)
        if request.method != "POST":
            return Response(status_code=405)
        try:
            message = await request.json()
        except ValueError:
            return Response(status_code=400)
        match message:
            case {"method": "tools/call", "id": id_, "params": {"name": str(name)} as params} if (
                name in self._tools
            ):
                result = await self._result(self._tools[name]["name"], params.get("arguments"))
                return _json({"jsonrpc": "2.0", "id": id_, "result": result})
        try:
            answer = await self._from_hub(request)
        except httpx.TransportError:
            return Response("The hub does not answer; try again.", 502)
        if answer.status_code == 200 and "method" in message and message["method"] == "tools/list":
            listing = answer.json()
            if tools := listing.get("result", {}).get("tools"):
                tools += [tool | {"name": name} for name, tool in self._tools.items()]
            return _json(listing)
        return Response(answer.content, answer.status_code, media_type="application/json")

    async def _result(self, tool: str, arguments: object) -> Json:
        try:
            result = await self._call(tool, arguments if isinstance(arguments, dict) else {})
        except AnetError as error:
            result = {"content": [{"type": "text", "text": error.message}], "isError": True}
        return {"resultType": "complete", **result}  # The newest MCP requires it.

    async def _from_hub(self, request: Request) -> httpx.Response:
        headers = {k: v for k, v in request.headers.items() if k.startswith(("mcp-", "authoriz"))}
        headers |= {"accept": "application/json", "content-type": "application/json"}
        return await self._http.post(self._hub.url, content=await request.body(), headers=headers)


def _json(message: Json) -> Response:
    return Response(json.dumps(message), media_type="application/json")
