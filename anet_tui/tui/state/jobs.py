"""Background jobs that wait on the hub without blocking the keyboard."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from textual.widget import Widget

from anet_tui.tui.input.app_protocol import app_of
from hub.protocol.errors import AnetError

Job = Callable[[], Awaitable[object]]

_REST_PER_WORK = 15
_REST_PER_REQUEST = 0.02
_LONGEST_REST = 1.5
_FEW_REQUESTS = 5
"""As many as the user's own action brings, whose outcome must show at once."""


def attempt(owner: Widget, job: Job) -> None:
    """Run a job in the background, and show any `AnetError` that it raises.

    A job ends by itself. What follows a stream without end runs as a plain worker.
    """

    async def run() -> None:
        try:
            await job()
        except AnetError as error:
            app_of(owner).show_refusal(error, "error")

    owner.run_worker(run, group="jobs")  # type: ignore[arg-type]


class Coalesced:
    """A job that starts when requested. All requests during a run cause one more run."""

    def __init__(self, owner: Widget, job: Job, pause: float = 0.05, paced: bool = False) -> None:
        """Wrap `job`. Set `paced` for one that follows hub events and must yield to keys.

        A paced job rests longer the more it costs and the more often it is requested, and it lets a
        key's frame go first.
        """
        self._owner = owner
        self._job = job
        self._pause = pause
        self._paced = paced
        self._requests = 0
        self.busy = False

    def request(self) -> None:
        self._requests += 1
        if not self.busy:
            self.busy = True
            attempt(self._owner, self._run)

    async def _run(self) -> None:
        try:
            while self._requests:
                if self._paced:
                    await app_of(self._owner).input_priority.after_keys()
                requests, self._requests, began = self._requests, 0, time.thread_time()
                await self._job()
                for_work = (time.thread_time() - began) * _REST_PER_WORK
                rest = max(for_work, requests * _REST_PER_REQUEST) if self._paced else 0
                await asyncio.sleep(min(max(self._pause, rest), _LONGEST_REST))
                if self._paced and self._requests > _FEW_REQUESTS:
                    await app_of(self._owner).input_priority.between_keys()
        finally:
            self.busy = False
