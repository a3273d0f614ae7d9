"""Tell viewers what to reload. Repeated changes are merged for a slow viewer."""

import asyncio
from collections.abc import AsyncGenerator

from channels.models import ChannelChange


class Changes:
    def __init__(self) -> None:
        self._viewers: dict[asyncio.Event, dict[ChannelChange, None]] = {}
        self._closed = False

    def announce(self, change: ChannelChange) -> None:
        for wake, unseen in self._viewers.items():
            unseen[change] = None
            wake.set()

    def close(self) -> None:
        self._closed = True
        for wake in self._viewers:
            wake.set()

    async def follow(self) -> AsyncGenerator[ChannelChange, None]:
        wake = asyncio.Event()
        unseen = self._viewers[wake] = {ChannelChange(): None}
        try:
            while not self._closed:
                if unseen:
                    del unseen[change := next(iter(unseen))]
                    yield change
                else:
                    wake.clear()
                    await wake.wait()
        finally:
            del self._viewers[wake]
