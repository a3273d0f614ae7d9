"""Exchange JSON objects with a program, one per line."""

import json
from collections import deque
from logging import Logger
from typing import Any

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from node.processes.agent import AgentProcess

Json = dict[str, Any]

LINE_BYTES = 64 * limits.MIB  # A tool's result may hold a whole PDF or image.


class JsonLines:
    def __init__(self, agent: AgentProcess, log: Logger) -> None:
        self._agent = agent
        self._log = log
        self._lines: deque[bytearray] = deque()
        self._unfinished = bytearray()

    def send(self, message: Json) -> None:
        self._agent.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        """Return the next JSON object, skipping other lines, or None at the end of output."""
        while (line := await self._next_line()) is not None:
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):
                message = None
            if isinstance(message, dict):
                return message
            self._log.debug("Skipped %d bytes of output that are no JSON object.", len(line))
        return None

    async def _next_line(self) -> bytearray | None:
        while not self._lines:
            data = await self._agent.stdout.read()
            if not data:
                last, self._unfinished = self._unfinished, bytearray()
                return last or None
            self._unfinished += data
            if b"\n" in data:
                *lines, self._unfinished = self._unfinished.split(b"\n")
                self._lines.extend(lines)
            elif len(self._unfinished) > LINE_BYTES:
                raise AnetError(
                    Reason.RESULT_TOO_LARGE,
                    f"The agent sent one message of over {LINE_BYTES // limits.MIB} MiB; "
                    "have it work on smaller pieces.",
                )
        return self._lines.popleft()
