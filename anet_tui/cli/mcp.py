"""`anet mcp`. Coding agents start it with every session, so it loads little beside the SDK."""

import asyncio
import os

from hub.protocol.errors import AnetError, Reason
from node.home import Home
from node.mcp.proxy import Proxy, require_daemon
from node.processes.tree import MARK_VARIABLE
from node.selection import current_identity


def mcp(channel: bool = False) -> None:
    """Serve a coding agent the tools to find agents and exchange work, over stdio.

    With --channel, the node's tasks are also pushed into that session of Claude Code.
    """
    # `main` has turned a run's token away. Some agents start their servers without it.
    if MARK_VARIABLE in os.environ:
        raise AnetError(
            Reason.PERMISSION_DENIED,
            "An agent that anet runs may not act as a node through `anet mcp`; "
            "it hands on work with the hub's tools, or `anet send`.",
        )
    home = Home.from_environment()
    require_daemon(home)
    proxy = Proxy(home, current_identity(home))
    if channel:
        try:
            asyncio.run(proxy.arrivals(None))  # It refuses a node that answers by itself.
        except AnetError as error:
            if not error.transient:
                raise

    from node.mcp.server import serve  # A refusal need not wait for the SDK.

    asyncio.run(serve(proxy, channel))
