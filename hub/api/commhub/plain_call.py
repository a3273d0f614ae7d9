"""Answer a well-formed `tools/call` without the SDK.

For the protocol versions that have a handshake, the SDK sets up a session for each request, which
costs several times what a tool does. The SDK still handles all other and all malformed requests.
"""

from typing import Any, Literal

from pydantic import BaseModel, StrictInt, StrictStr, ValidationError
from pydantic_core import to_json

from hub.api.commhub.tools.registry import InvalidCall, run_tool
from hub.api.commhub.tools.tool import ToolCall

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_INVALID_PARAMS = -32602


class _Params(BaseModel):
    name: StrictStr
    arguments: dict[str, Any] | None = None


class PlainCall(BaseModel):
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
