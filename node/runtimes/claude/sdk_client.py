"""Run the Claude Agent SDK's client over a process that anet starts.

The SDK's own transport would give claude the daemon's whole environment, and leave the process tree
unsupervised.
"""

import json
import weakref
from collections.abc import AsyncIterator

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ResultMessage,
    ToolPermissionContext,
    Transport,
)

from hub.protocol.errors import AnetError, Reason
from node.runtimes.claude.events import Event
from node.runtimes.claude.session import ClaudeEnded, ClaudeSession
from node.runtimes.support.redact import quote


class _SessionTransport(Transport):
    """An SDK transport over a `ClaudeSession`. The runtime starts and ends the process."""

    def __init__(self, session: ClaudeSession) -> None:
        self._session = session

    async def write(self, data: str) -> None:
        self._session.send(json.loads(data))

    async def read_messages(self) -> AsyncIterator[Event]:
        while True:
            yield await self._session.receive()

    def is_ready(self) -> bool:
        return True

    async def connect(self) -> None: ...

    async def end_input(self) -> None: ...

    async def close(self) -> None: ...


async def converse(session: ClaudeSession) -> None:
    session = weakref.proxy(session)  # The SDK's objects form cycles, which would keep the turn.

    async def can_use_tool(
        tool: str, arguments: Event, context: ToolPermissionContext
    ) -> PermissionResult:
        why = await session.refusal(tool, arguments, context.tool_use_id or "")
        return PermissionResultDeny(message=why) if why else PermissionResultAllow()

    options = ClaudeAgentOptions(can_use_tool=can_use_tool, verbatim_prompts=True)
    try:
        async with ClaudeSDKClient(options, _SessionTransport(session)) as client:
            await session.check_servers(client.get_mcp_status)
            await client.query(session.turn.text)
            async for message in client.receive_messages():
                if isinstance(message, ResultMessage):
                    return
    except (AnetError, ClaudeEnded):
        raise
    except Exception as error:  # The SDK raises bare `Exception`s too.
        raise AnetError(
            Reason.BACKEND_FAILED,
            f'The Claude Agent SDK failed: "{quote(str(error), session.turn.env)}"; '
            "check the node's log, then retry the task.",
        ) from None
