"""The daemon's side of the guardian: it keeps one alive, and tells it which agents run."""

import asyncio
import logging
import os
import subprocess
import sys

from hub.support.background import Background
from node.processes.pipes import PipeWriter
from node.processes.threads import in_thread
from node.processes.tree import MARK_VARIABLE

_RESTART_SECONDS = 1  # At most this often, should it die as it starts.

log = logging.getLogger(__name__)


class GuardianLink:
    def __init__(self, mark: str) -> None:
        self._mark = mark
        self._pids: set[int] = set()
        self._guardian: subprocess.Popen[bytes] | None = None
        self._pipe: PipeWriter | None = None
        self._keeper: asyncio.Task[None] | None = None

    @property
    def started(self) -> bool:
        return self._keeper is not None

    def ensure(self) -> None:
        """Start the guardian if needed, before a spawn. It sees EOF even while still loading."""
        if self._guardian is None or self._guardian.poll() is not None:
            self._start()
        if self._keeper is None:
            what = "Keeping the agents' guardian alive"
            self._keeper = Background(log).every(_RESTART_SECONDS, self._revive, what, at_once=True)

    def add(self, pid: int) -> None:
        self._pids.add(pid)
        self._tell(f"+{pid}\n")

    def remove(self, pid: int) -> None:
        self._pids.discard(pid)
        self._tell(f"-{pid}\n")

    def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
        if self._guardian:
            self._guardian.kill()
            self._guardian.wait()
        if self._pipe:
            self._pipe.close()

    def _start(self) -> None:
        self._guardian = subprocess.Popen(
            [sys.executable, "-P", "-m", "node.processes.guardian", self._mark],
            # A mark that is nobody's, in case this daemon is itself in some agent's tree.
            env={**os.environ, MARK_VARIABLE: "guardian"},
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        if self._pipe:
            self._pipe.close()
        assert self._guardian.stdin
        self._pipe = PipeWriter(self._guardian.stdin)
        for pid in self._pids:
            self._tell(f"+{pid}\n")

    def _tell(self, line: str) -> None:
        if self._pipe:
            self._pipe.write(line.encode())

    async def _revive(self) -> None:
        assert self._guardian
        status = await in_thread(self._guardian.wait)
        self.ensure()
        log.warning("The agents' guardian ended with status %s, and another is started.", status)
