"""Background work that outlasts outages, and ends with its channel."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from hub.client.backoff import Backoff
from hub.protocol.errors import AnetError, Reason

T = TypeVar("T")

log = logging.getLogger(__name__)

_GRACE_SECONDS = 2


class Jobs:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._finishing: set[asyncio.Task[None]] = set()
        self._closed = False

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        if self._closed:
            task.cancel()
        return task

    async def uninterrupted(self, work: Coroutine[Any, Any, None]) -> None:
        """Closing waits a moment for this: a message sent but not noted would be sent again."""
        task = asyncio.create_task(work)
        self._finishing.add(task)
        task.add_done_callback(self._finished)
        await asyncio.wait([task])
        task.result()

    async def close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()
        if self._finishing:
            await asyncio.wait(self._finishing, timeout=_GRACE_SECONDS)
        for task in self._finishing:
            task.cancel()
        while left := self._tasks | self._finishing:
            await asyncio.wait(left)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._finishing.discard(task)
        if not task.cancelled():
            task.exception()  # Its caller may be gone.

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A channel's job failed", exc_info=error)


def may_pass(error: AnetError) -> bool:
    """An outage of the hub, the disk or the service; or an operator who must sign in again."""
    return error.transient or error.reason in (Reason.UNAUTHORIZED, Reason.CONNECTION_LOST)


async def patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    backoff = Backoff(first=0.25, longest=5)
    while True:
        try:
            return await attempt()
        except AnetError as error:
            if not may_pass(error):
                raise
        await backoff.wait()


async def rest(until: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await until.wait()
