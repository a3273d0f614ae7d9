"""Gives keys priority over the work that follows the hub, since both share one thread."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable

_LONGEST_FRAME = 0.5
_KEY_IN_TRANSIT = 0.001
"""A key that came during the last step takes a few turns of the loop to reach the app."""
_LULL = 0.6
"""Without a key for this long, the user is reading."""


class InputPriority:
    def __init__(self) -> None:
        self.key_drawn = asyncio.Event()
        """Clear from a key until its frame."""
        self.key_drawn.set()
        self._next_frame = asyncio.Event()
        self._last_key = -math.inf

    def key_pressed(self) -> Callable[[], None]:
        """Record a key press. Return a function to call once its frame is drawn."""
        self.key_drawn.clear()
        self._last_key = time.monotonic()

        def drawn() -> None:
            overdue.cancel()
            self.key_drawn.set()
            self._next_frame.set()
            self._next_frame.clear()

        # A screen that closes never calls back.
        overdue = asyncio.get_running_loop().call_later(_LONGEST_FRAME, drawn)
        return drawn

    async def after_keys(self) -> None:
        """Wait until any pending key has been drawn. Call this between the steps of a job."""
        await asyncio.sleep(_KEY_IN_TRANSIT)
        await self.key_drawn.wait()

    async def between_keys(self) -> None:
        """While the user types, wait for a key's frame, when the next key is furthest off."""
        if (until_lull := self._last_key + _LULL - time.monotonic()) > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._next_frame.wait(), until_lull)
