"""The official MCP client, talking to a real `anet mcp` process."""

import asyncio
import contextlib
import json

from mcp import Client, StdioServerParameters, stdio_client

from tests.support.command import Anet


class Tools:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, /, **arguments):
        """The answer of a call that must succeed."""
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        self.text = result.content[0].text
        assert json.loads(self.text) == result.structured_content
        return result.structured_content

    async def refusal(self, tool, /, **arguments):
        """The sentence of a refused call, which ends with its reason."""
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        assert result.content[0].text.endswith(f"[{result.structured_content['reason']}]")
        return result.content[0].text


@contextlib.asynccontextmanager
async def anet_mcp(home, node):
    anet = Anet(home, None)
    program, *arguments = map(str, [*anet.command, "--id", node, "mcp"])
    server = StdioServerParameters(command=program, args=arguments, env=anet.env)
    opened, done = asyncio.Future(), asyncio.Event()

    async def hold():
        """The client must be left in the task that entered it, which a fixture is not."""
        async with Client(stdio_client(server)) as client:
            opened.set_result(Tools(client))
            await done.wait()

    holding = asyncio.create_task(hold())
    await asyncio.wait([opened, holding], return_when=asyncio.FIRST_COMPLETED)
    try:
        yield opened.result() if opened.done() else holding.result()
    finally:
        done.set()
        await holding
