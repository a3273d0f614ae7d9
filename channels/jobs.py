"""A channel's background jobs, which retry through outages and stop with the channel."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from hub.client.outages import may_pass
from hub.protocol.errors import AnetError
from hub.support.background import Background
from hub.support.backoff import Backoff

T = TypeVar("T")

log = logging.getLogger(__name__)

_GRACE_SECONDS = 2


class Jobs(Background):
    def __init__(self) -> None:
        super().__init__(log)
        self._finishing: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, T], what: str = "A channel's job") -> asyncio.Task[T]:
        return super().start(work, what)

    async def uninterrupted(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` with a grace period at close, so a sent message is not sent again."""
        task = asyncio.create_task(work)
        self._finishing.add(task)
        task.add_done_callback(self._finished)
        await asyncio.wait([task])
        task.result()

    async def close(self) -> None:
        self.cancel()
        if self._finishing:
            await asyncio.wait(self._finishing, timeout=_GRACE_SECONDS)
        for task in self._finishing:
            task.cancel()
        await super().close()
        while self._finishing:
            await asyncio.wait(self._finishing)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._finishing.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and self._closed:  # Until then, its caller is there to see it.
            log.warning("A channel's last message was not sent: %s", error)


async def retrying(attempt: Callable[[], Awaitable[T]]) -> T:
    backoff = Backoff(first=0.25, longest=5)
    while True:
        try:
            return await attempt()
        except AnetError as error:
            if not may_pass(error):
                raise
        await backoff.wait()
