"""`POST /mcp`, for all known clients: with or without a handshake, as JSON or as SSE."""

import asyncio
import contextlib
import importlib
import json
import re
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, StrictInt, StrictStr, ValidationError
from pydantic_core import to_json
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from hub.api.commhub.tools.registry import InvalidCall, run_tool
from hub.api.commhub.tools.tool import ToolCall
from hub.api.middleware import replaying
from hub.services.hub import Hub
from hub.support.background import spawn

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_INVALID_PARAMS = -32602


class _Params(BaseModel):
    name: StrictStr
    arguments: dict[str, Any] | None = None


class PlainCall(BaseModel):
    """A well-formed `tools/call`, which is answered without the SDK.

    For the protocol versions that have a handshake, the SDK sets up a session for each request,
    which costs several times what a tool does. It still handles all other and malformed requests.
    """

    jsonrpc: Literal["2.0"]
    id: StrictInt | StrictStr
    method: Literal["tools/call"]
    params: _Params

    @classmethod
    def read(cls, body: bytes, protocol_version: str | None) -> "PlainCall | None":
        if protocol_version not in (None, *HANDSHAKE_VERSIONS):
            return None
        try:
            return cls.model_validate_json(body)
        except ValidationError:
            return None

    async def answer(self, call: ToolCall) -> bytes:
        outcome: dict[str, object]
        try:
            text = await run_tool(call, self.params.name, self.params.arguments)
            outcome = {"result": {"content": [{"type": "text", "text": text}], "isError": False}}
        except InvalidCall as error:
            outcome = {"error": {"code": _INVALID_PARAMS, "message": str(error)}}
        return to_json({"jsonrpc": "2.0", "id": self.id, **outcome})


class McpEndpoint:
    """The MCP endpoint. It imports the SDK on first use, as that takes a second."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._running: asyncio.Task[None] | None = None
        self._manager: asyncio.Future[StreamableHTTPSessionManager] = asyncio.Future()

    async def aclose(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        body = _whole_characters(await request.body())
        if "text/event-stream" in request.headers.get("accept", ""):
            send = _as_event_stream(send)
        if plain := PlainCall.read(body, request.headers.get("mcp-protocol-version")):
            answer = await plain.answer(ToolCall(self._hub, request.state.principal))
            return await Response(answer, media_type="application/json")(scope, receive, send)
        if self._running is None or self._running.done():  # A failure is not for good.
            self._manager = asyncio.Future()
            self._running = spawn(self._run(), "The hub's MCP server")
        manager = await asyncio.shield(self._manager)
        headers = MutableHeaders(scope=scope)
        # The SDK insists on both, and always answers us in JSON.
        headers["accept"] = "application/json, text/event-stream"
        headers["content-type"] = "application/json"
        headers["content-length"] = str(len(body))
        return await manager.handle_request(scope, replaying(body, receive), send)

    async def _run(self) -> None:
        try:
            module = await asyncio.to_thread(importlib.import_module, "hub.api.commhub.mcp_server")
            async with (manager := module.session_manager(self._hub)).run():
                self._manager.set_result(manager)
                await asyncio.Future()
        except Exception as error:
            if not self._manager.done():
                self._manager.set_exception(error)
            raise


def _whole_characters(body: bytes) -> bytes:
    """Replace the half emoji that JavaScript workers leave in cut text. The SDK rejects them."""
    if _ESCAPED_SURROGATE.search(body):
        with contextlib.suppress(ValueError):
            return _SURROGATE.sub(
                "\ufffd", json.dumps(json.loads(body), ensure_ascii=False)
            ).encode()
    return body


def _as_event_stream(send: Send) -> Send:
    framing, pieces = False, []

    async def framed(message: Message) -> None:
        nonlocal framing
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            framing = message["status"] == 200 and "json" in headers.get("content-type", "")
            if framing:
                headers["content-type"] = "text/event-stream"
                del headers["content-length"]
        elif framing:
            pieces.append(message.get("body", b""))
            if message.get("more_body"):
                return
            message = {**message, "body": b"event: message\ndata: %b\n\n" % b"".join(pieces)}
        await send(message)

    return framed
