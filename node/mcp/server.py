"""The stdio MCP server, built on the `mcp` SDK. It forwards every tool call to the daemon."""

import asyncio
import json
from importlib import resources
from importlib.metadata import version

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp.shared.message import SessionMessage

from hub.protocol.errors import AnetError, Reason
from hub.protocol.tool_schemas import input_schema
from hub.support.background import spawn
from node.mcp import claude_push
from node.mcp.proxy import Proxy
from node.mcp.tools import TOOLS, NodeTool

_ADVICE = {
    Reason.NODE_NOT_FOUND: "list_agents lists them.",
    Reason.TASK_NOT_FOUND: "list_tasks lists them.",
}
_SETTLE_SECONDS = 1
"""A client does not say when it has begun to listen, and what comes earlier is lost."""


def _describe(name: str, tool: NodeTool) -> types.Tool:
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=input_schema(tool.arguments),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.hints.read_only,
            destructive_hint=tool.hints.destructive,
            idempotent_hint=tool.hints.idempotent,
            open_world_hint=tool.hints.open_world,
        ),
    )


async def serve(proxy: Proxy, as_channel: bool = False) -> None:
    """Serve MCP until stdin closes."""

    listed = asyncio.Event()

    async def list_tools(*_: object) -> types.ListToolsResult:
        listed.set()
        return types.ListToolsResult(tools=[_describe(*named) for named in TOOLS.items()])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in TOOLS:
            unknown = f"There is no tool {params.name[:80]!r}; list the tools."
            raise MCPError(types.INVALID_PARAMS, unknown)
        try:
            answer = await proxy.call(params.name, params.arguments or {})
        except AnetError as error:
            message = f"{error.message} {_ADVICE.get(error.reason, '')}".rstrip()
            return types.CallToolResult(
                content=[types.TextContent(text=f"{message} [{error.reason}]")],
                structured_content={"error": message, "reason": error.reason.value},
                is_error=True,
            )
        text = types.TextContent(text=json.dumps(answer, ensure_ascii=False))
        return types.CallToolResult(content=[text], structured_content=answer)

    # Claude Code cuts a server's instructions at 2,048 characters.
    guide = resources.files(__package__).joinpath("guide.md").read_text(encoding="utf-8")
    server = Server(
        "anet",
        version=version("anet-tui"),
        instructions=f"{claude_push.INSTRUCTIONS}\n\n{guide}" if as_channel else guide,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (incoming, outgoing):
        if not as_channel:
            return await server.run(incoming, outgoing, server.create_initialization_options())

        async def push() -> None:
            await listed.wait()
            await asyncio.sleep(_SETTLE_SECONDS)
            async for params in claude_push.notifications(proxy):
                news = types.JSONRPCNotification(
                    jsonrpc="2.0", method=claude_push.METHOD, params=params
                )
                await outgoing.send(SessionMessage(news))

        options = server.create_initialization_options(None, claude_push.CAPABILITIES)
        pushing = spawn(push(), "Pushing tasks to the client")
        try:
            # With the handshake alone: under MCP 2026-07-28, Claude Code registers no channel.
            await serve_loop(server, incoming, outgoing, lifespan_state={}, init_options=options)
        finally:
            pushing.cancel()
