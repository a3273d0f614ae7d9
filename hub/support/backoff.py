"""Exponential back-off with jitter."""

import asyncio
import contextlib
import random


class Backoff:
    def __init__(self, first: float = 1.0, longest: float = 30.0) -> None:
        self._first = self._next = first
        self._longest = longest

    def reset(self) -> None:
        self._next = self._first

    def next_delay(self) -> float:
        # Jitter keeps the nodes of a restarted hub from all returning at once.
        delay = random.uniform(max(self._first, self._next / 2), self._next)
        self._next = min(self._next * 2, self._longest)
        return delay

    async def wait(self) -> None:
        await asyncio.sleep(self.next_delay())


async def rest(until: asyncio.Event, seconds: float | None) -> None:
    """Wait for the event, but no longer than `seconds`."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await until.wait()
