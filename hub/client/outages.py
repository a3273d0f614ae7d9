"""Which errors are worth another try, and a stream that reconnects through them.

Each test here widens or narrows `AnetError.transient` for one kind of caller.
"""

import contextlib
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import TypeVar

from hub.protocol.errors import AnetError, Reason
from hub.support.backoff import Backoff

T = TypeVar("T")


def is_outage(error: AnetError) -> bool:
    """Whether the hub or the daemon may return by itself. A person waits for nothing else."""
    passing = error.transient or error.reason is Reason.DAEMON_NOT_RUNNING
    return passing and error.reason is not Reason.VERSION_MISMATCH


def may_pass(error: AnetError) -> bool:
    """Whether unattended work should try again: after an outage, or once someone has signed in."""
    return error.transient or error.reason in (Reason.UNAUTHORIZED, Reason.CONNECTION_LOST)


def is_cut_off(error: AnetError) -> bool:
    """Whether a node's request was not even judged: the hub is down, or refuses its token."""
    return error.transient or error.http_status in (401, 403)


@dataclass(frozen=True)
class Disconnected:
    """An attempt to connect has failed, or a connection has broken. Another attempt follows."""

    error: AnetError
    seconds: float
    """How long this outage has lasted. Zero only in its first event."""


async def reconnecting(
    connect: Callable[[], AsyncGenerator[T, None]],
    retry_if: Callable[[AnetError], bool] = lambda _: True,
    longest_delay: float = 2.0,
) -> AsyncGenerator[T | Disconnected, None]:
    """Yield what `connect()` yields, and call it again, after a back-off, whenever it ends."""
    backoff, down_since = Backoff(0.2, longest_delay), None
    while True:
        try:
            async with contextlib.aclosing(connect()) as items:
                async for item in items:
                    backoff.reset()
                    down_since = None
                    yield item
        except AnetError as error:
            if not retry_if(error):
                raise
            now = time.monotonic()
            down_since = down_since or now
            yield Disconnected(error.bare(), now - down_since)
        await backoff.wait()
