"""Dispatch JSON-RPC requests to our handler through a2a-sdk."""

import json
import logging
from typing import Any

from a2a.server.context import ServerCallContext
from a2a.server.routes import ServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.types import SendMessageRequest
from a2a.utils.constants import PROTOCOL_VERSION_1_0, VERSION_HEADER
from pydantic_core import from_json
from starlette.requests import Request
from starlette.responses import Response

from hub.api.a2a.handler import Handler, send_message
from hub.api.a2a.request import A2aRequest


class _StrictRequest(Request):
    """A request whose JSON may not hold NaN or lone surrogates, which the SDK cannot write."""

    async def json(self) -> Any:
        try:
            return from_json(await self.body(), allow_inf_nan=False)
        except ValueError as error:
            raise json.JSONDecodeError(f"Invalid JSON ({error})", "", 0) from None


class _Contexts(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        # With no version the SDK assumes 0.3, whose methods have other names anyway.
        version = request.headers.get(VERSION_HEADER) or PROTOCOL_VERSION_1_0
        return ServerCallContext(
            state={"headers": {VERSION_HEADER: version}, "visit": request.state.visit}
        )


class _Dispatcher(JsonRpcDispatcher):
    async def _handle_send_message(
        self, request_obj: SendMessageRequest, context: ServerCallContext
    ) -> dict[str, Any]:
        """Handle the busiest method directly, without a round trip through protobuf."""
        return {"task": await send_message(request_obj, context)}


# It logs every malformed request with a traceback and the sender's words.
logging.getLogger("a2a.server.routes.jsonrpc_dispatcher").addFilter(
    lambda record: str(record.msg).startswith("Unhandled")
)
_DISPATCHER = _Dispatcher(Handler(), _Contexts())


async def dispatch(request: Request, visit: A2aRequest) -> Response:
    request.state.visit = visit
    return await _DISPATCHER.handle_requests(_StrictRequest(request.scope, request.receive))
