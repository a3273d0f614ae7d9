"""A screenshot of the demo's Overview, taken while agents delegate work."""

import asyncio
import re

from anet_tui.client.client import Client
from anet_tui.tui.app import ControlRoom
from hub.protocol.errors import AnetError, Reason
from node.home import Home

_SIZE = (132, 34)
_PATIENCE_SECONDS = 90


async def take_picture(home: Home, after_seconds: float) -> str:
    """Return an SVG screenshot of the Overview, taken once a task tree is running."""
    app = ControlRoom(home)
    async with Client.open(home) as client, app.run_test(size=_SIZE) as pilot:
        await asyncio.sleep(after_seconds)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await _until_a_tree_is_at_work(client)
        except TimeoutError:
            raise AnetError(
                Reason.TIMEOUT, "The demo's agents handed nothing on; `anet demo` shows why."
            ) from None
        await pilot.pause(1)
        return _self_contained(app.export_screenshot(title="anet demo", simplify=True))


def _self_contained(svg: str) -> str:
    """Remove the web font from Rich's SVG, and keep viewers from dropping leading spaces."""
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)
    return svg.replace("<svg ", '<svg xml:space="preserve" ', 1)


async def _until_a_tree_is_at_work(client: Client) -> None:
    async for event in client.hub.events():
        if event.task and event.task.depth == 2:
            return
