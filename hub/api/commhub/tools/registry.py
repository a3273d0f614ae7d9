"""List the tools that a token may use, and call one by name."""

import json
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from hub.api.commhub.errors import contract_body
from hub.api.commhub.tools import for_runs, for_senders, for_viewers, for_workers
from hub.api.commhub.tools.tool import Tool, ToolCall
from hub.protocol.base import invalid_input
from hub.protocol.errors import AnetError
from hub.services.callers import Principal, TokenKind


class InvalidCall(Exception):
    """JSON-RPC's "invalid params" error. A tool's own error is returned as its result instead."""


def _tools_in(*modules: ModuleType) -> dict[str, Tool]:
    return {t.name: t for module in modules for t in vars(module).values() if isinstance(t, Tool)}


TOOLS = _tools_in(for_senders, for_workers, for_viewers)
AGENT_TOOLS = _tools_in(for_runs)


def offered(principal: Principal) -> dict[str, Tool]:
    return AGENT_TOOLS if principal.kind is TokenKind.RUN else TOOLS


async def run_tool(call: ToolCall, name: str, arguments: Mapping[str, Any] | None) -> str:
    """Call a tool, and return its result as one line of JSON."""
    if (tool := offered(call.principal).get(name)) is None:
        raise InvalidCall(f"There is no tool {name[:80]!r}; list the tools.")
    try:
        given = tool.arguments.model_validate(arguments or {})
    except ValidationError as error:
        raise InvalidCall(invalid_input(error.errors()).message) from None
    except AnetError as error:
        raise InvalidCall(error.message) from None
    try:
        body = await tool.run(call, given)
    except AnetError as error:
        body = contract_body(error)
    # CommHub's bridge reads the reply with a JavaScript pattern, for which these end a line.
    text = json.dumps(body, ensure_ascii=False)
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
