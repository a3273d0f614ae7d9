"""Work that waits on the hub without holding up the keyboard."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from textual.widget import Widget

from anet_tui.widgets.notice import tell
from hub.protocol.errors import AnetError

Job = Callable[[], Awaitable[object]]

_REST_PER_WORK = 30
_LONGEST_REST = 2.0


def attempt(owner: Widget, job: Job) -> None:
    """Run a job in the background, and show its refusal if it meets one."""

    async def run() -> None:
        try:
            await job()
        except AnetError as error:
            tell(owner, error.message, "error")

    owner.run_worker(run)  # type: ignore[arg-type]


class Coalesced:
    """A job that starts at once when asked for, and once more for all who ask while it runs."""

    def __init__(self, owner: Widget, job: Job, pause: float = 0.05, paced: bool = False) -> None:
        """A `paced` job rests in proportion to the processor time that it took."""
        self._rest_per_work = _REST_PER_WORK if paced else 0
        self._owner = owner
        self._job = job
        self._pause = pause
        self._wanted = False
        self.busy = False

    def request(self) -> None:
        self._wanted = True
        if not self.busy:
            self.busy = True
            attempt(self._owner, self._run)

    async def _run(self) -> None:
        try:
            while self._wanted:
                self._wanted = False
                began = time.thread_time()
                await self._job()
                rest = (time.thread_time() - began) * self._rest_per_work
                await asyncio.sleep(max(self._pause, min(rest, _LONGEST_REST)))
        finally:
            self.busy = False
