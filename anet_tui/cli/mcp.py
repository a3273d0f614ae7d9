"""`anet mcp`. Coding agents start it with every session, so it loads little beside the SDK."""

import asyncio
import os

from hub.protocol.errors import AnetError
from node.config.selection import current_identity
from node.home import Home
from node.mcp.parent_process import not_for_agents
from node.mcp.proxy import Proxy, require_daemon
from node.processes.tree import MARK_VARIABLE


def mcp(channel: bool = False) -> None:
    """Serve a coding agent the tools to find agents and exchange work, over stdio.

    With --channel, the node's tasks are also pushed into that session of Claude Code.
    """
    if MARK_VARIABLE in os.environ:
        raise not_for_agents()
    home = Home.from_environment()
    require_daemon(home)
    proxy = Proxy(home, current_identity(home))
    # Before any tool is offered: the daemon refuses a node's agent, whatever its variables.
    asyncio.run(proxy.check_access())
    if channel:
        try:
            asyncio.run(proxy.arrivals(None))  # It refuses a node that answers by itself.
        except AnetError as error:
            if not error.transient:
                raise

    from node.mcp.server import serve  # A refusal need not wait for the SDK.

    asyncio.run(serve(proxy, channel))
