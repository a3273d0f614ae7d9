"""One agent process: its pipes, exit status and termination."""

import asyncio
import os
import subprocess
from collections.abc import Callable

from hub.support.background import spawn
from node.processes.pipes import PipeReader, PipeWriter
from node.processes.threads import despite_cancellation, in_thread
from node.processes.tree import ProcessSession, end_tree

_LINGER_SECONDS = 0.5  # For a filter such as `tee`, which writes just after its parent exits.


class AgentProcess:
    def __init__(
        self, child: "subprocess.Popen[bytes]", mark: str, on_stderr: Callable[[bytes], None]
    ) -> None:
        assert child.stdin and child.stdout and child.stderr
        self.pid = child.pid
        self.session = ProcessSession(child.pid)  # Before the child can be reaped.
        self.stdin = PipeWriter(child.stdin)
        self.stdout = PipeReader(child.stdout)
        self._stderr = PipeReader(child.stderr)
        self._mark = mark
        self._forwarding = spawn(self._stderr.forward(on_stderr), "Reading an agent's stderr")
        self._exit = in_thread(child.wait)
        lingering = _stop_reading_after(self._exit, self.stdout, self._stderr)
        self._lingering = spawn(lingering, "Awaiting an agent's exit")

    @property
    def running(self) -> bool:
        return not self._exit.done()

    async def wait(self) -> int:
        """Wait for exit and all of stderr. Return the status, which is negative for a signal."""
        await asyncio.wait([self._forwarding])
        return await asyncio.shield(self._exit)

    async def end(self, *, thoroughly: bool) -> None:
        """End the process tree. Skip the costly scan after a clean exit, unless `thoroughly`."""
        try:
            if thoroughly or self._left_a_trace():
                await despite_cancellation(lambda: end_tree(self._mark, [self.session]))
        finally:
            self._lingering.cancel()
            self._forwarding.cancel()
            for pipe in (self.stdin, self.stdout, self._stderr):
                pipe.close()

    def _left_a_trace(self) -> bool:
        if self.running or not (self.stdout.at_end and self._stderr.at_end):
            return True
        try:
            os.killpg(self.pid, 0)  # Signal 0 only asks whether the group exists.
        except OSError:
            return False
        return True


async def _stop_reading_after(exit: asyncio.Future[int], *readers: PipeReader) -> None:
    """Stop the readers soon after exit. As a method, this would form a cycle when cancelled."""
    await asyncio.wait([exit])
    await asyncio.sleep(_LINGER_SECONDS)
    for reader in readers:
        reader.abandon()
