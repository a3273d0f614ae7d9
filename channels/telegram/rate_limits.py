"""Pace calls to stay within Telegram's rate limits."""

import contextlib
import random
import time
from collections import deque
from collections.abc import Iterator

from channels.platform import Throttled

PRIVATE_SECONDS = 1.0
GROUP_SECONDS = 3.0
PER_SECOND = 30
_WINDOW_SECONDS = 1.0
_SHARE_OF_DRAFTS = 1 / 3


class RateLimiter:
    def __init__(self) -> None:
        self._not_before: dict[str, float] = {}
        self._recent: deque[float] = deque()
        """When calls were answered. Telegram may have counted one as late as that."""
        self._unanswered = 0

    @contextlib.contextmanager
    def message(self, chat: str, urgent: bool = True) -> Iterator[None]:
        """Count a message, or raise `Throttled`. A chat's topics share one limit."""
        gap = GROUP_SECONDS if chat.startswith("-") else PRIVATE_SECONDS
        with self.courtesy(chat, urgent):
            self._hold(chat, gap)
            try:
                yield
            finally:
                self._hold(chat, gap)

    @contextlib.contextmanager
    def courtesy(self, chat: str, urgent: bool = False) -> Iterator[None]:
        """Count a call that is not a message, and so does not delay the chat's next one."""
        self.check(chat, urgent)
        self._unanswered += 1
        try:
            yield
        except Throttled as throttled:
            self._hold(chat, throttled.seconds)
            raise
        finally:
            self._unanswered -= 1
            self._recent.append(time.monotonic())

    def check(self, chat: str, urgent: bool) -> None:
        now = time.monotonic()
        while self._recent and self._recent[0] <= now - _WINDOW_SECONDS:
            self._recent.popleft()
        if (wait := self._not_before.get(chat, now) - now) > 0:
            raise Throttled(wait)
        if self._unanswered + len(self._recent) >= PER_SECOND * (1 if urgent else _SHARE_OF_DRAFTS):
            wait = next(iter(self._recent), now) + _WINDOW_SECONDS - now
            raise Throttled(wait + random.uniform(0, 0.05 if urgent else _WINDOW_SECONDS))

    def _hold(self, chat: str, seconds: float) -> None:
        self._not_before[chat] = max(self._not_before.get(chat, 0), time.monotonic() + seconds)
