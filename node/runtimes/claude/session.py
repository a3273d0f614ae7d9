"""One turn of a `claude` process. The CLI and SDK runtimes both read its events through this."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from hub.protocol.errors import AnetError, Reason
from node.config.models import HUB_SERVER
from node.runtimes.base import SETUP_STEP, Turn
from node.runtimes.claude.events import ClaudeProgress, Event
from node.runtimes.claude.tool_use import describe
from node.runtimes.claude.usage import UsageTally
from node.runtimes.support import approvals
from node.runtimes.support.json_lines import JsonLines
from node.runtimes.support.redact import quote
from node.runtimes.support.transcript import Transcript

_CONNECT_SECONDS = 20
_POLL_SECONDS = 0.02
_INTERRUPT_SECONDS = 1


class ClaudeEnded(Exception):
    """claude's output has ended."""


class ClaudeSession:
    def __init__(self, turn: Turn, lines: JsonLines, tally: UsageTally, *, ask: bool) -> None:
        self.turn = turn
        self.send = lines.send
        self.result: Event | None = None
        self._lines = lines
        self._tally = tally
        self._ask = ask
        self._transcript = Transcript(turn)
        self._progress = ClaudeProgress(turn, self._transcript)
        self._working = False

    async def receive(self) -> Event:
        event = await self._lines.receive()
        if event is None:
            raise ClaudeEnded
        self._tally.note(event)
        self._progress.show(event)
        if event.get("type") == "result":
            self.result = self._progress.whole(event)
        self._working = self._working or event.get("subtype") == "init"
        return event

    async def check_servers(self, status: Callable[[], Awaitable[Mapping[str, Any]]]) -> None:
        """Raise unless the hub's MCP server loaded. claude would continue without it."""
        servers: dict[str, Event] = {}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                while True:
                    servers = {s["name"]: s for s in (await status()).get("mcpServers", [])}
                    if servers.get(HUB_SERVER, {}).get("status") != "pending":
                        break
                    await asyncio.sleep(_POLL_SECONDS)
        hub = servers.pop(HUB_SERVER, {})
        if hub.get("status") != "connected" or hub.get("tools") == []:
            raise AnetError(
                Reason.BACKEND_FAILED,
                f"Claude Code could not load the hub's tools ({self._trouble(hub)}); "
                "check the hub's status, then retry the task.",
                at_fault="node",
            )
        for name, server in servers.items():
            if server.get("status") == "failed":
                step_id = f"{SETUP_STEP}mcp-{name}"
                self._transcript.step(step_id, f"Load the MCP server {name}")
                self._transcript.end_step(step_id, "failed", self._trouble(server))

    async def refusal(self, tool: str, arguments: Event, tool_use_id: str) -> str | None:
        """Ask for permission to use a tool. Return the reason if denied, or else None."""
        if not self._ask:  # Not claude's own way to skip permissions, which it refuses to root.
            return None
        use = partial(describe, tool, arguments, self.turn.workdir)
        if why := await approvals.refusal(self.turn, use):
            self._transcript.end_step(tool_use_id, "denied", why)
        return why

    async def run(self, converse: Callable[["ClaudeSession"], Awaitable[None]]) -> None:
        """Run `converse`. `result` stays None if claude ended without one."""
        try:
            with self._transcript, contextlib.suppress(ClaudeEnded):
                await converse(self)
        finally:
            if self._working and not self.result:
                await self._interrupt()

    async def _interrupt(self) -> None:
        """Interrupt claude, so that it reports the turn's cost before it is killed."""
        self.send(control_request("interrupt"))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_INTERRUPT_SECONDS):
                while not self.result and (event := await self._lines.receive()) is not None:
                    self._tally.note(event)
                    if event.get("type") == "result":
                        self.result = event

    def _trouble(self, server: Event) -> str:
        return quote(server.get("error") or server.get("status") or "no answer", self.turn.env)


def control_request(subtype: str) -> Event:
    return {"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}}
