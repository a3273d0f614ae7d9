"""Serve the tools through the `mcp` SDK."""

import functools
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError

from hub.api.commhub.tools.registry import InvalidCall, offered, run_tool
from hub.api.commhub.tools.tool import Tool, ToolCall
from hub.api.middleware import RESULT_BODY_BYTES
from hub.protocol.tool_schemas import input_schema
from hub.services.hub import Hub


@functools.cache
def _describe(tool: Tool) -> types.Tool:
    read_only, destructive, idempotent, open_world = tool.effect.value
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=input_schema(tool.arguments),
        annotations=types.ToolAnnotations(
            read_only_hint=read_only,
            destructive_hint=destructive,
            idempotent_hint=idempotent,
            open_world_hint=open_world,
        ),
    )


def session_manager(hub: Hub) -> StreamableHTTPSessionManager:
    async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        assert context.request is not None
        tools = offered(context.request.state.principal)
        return types.ListToolsResult(tools=list(map(_describe, tools.values())))

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        assert context.request is not None
        call = ToolCall(hub, context.request.state.principal)
        try:
            text = await run_tool(call, params.name, params.arguments)
        except InvalidCall as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        return types.CallToolResult(content=[types.TextContent(text=text)])

    server = Server(
        "commhub",
        version=version("anet-tui"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda name: None,  # No tool takes an argument from a header.
    )
    # The gate has checked host, origin and size, under the hub's public names too.
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=RESULT_BODY_BYTES
    )
