"""Retry file transfers a limited number of times, so one file cannot block its chat."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from channels.context import Context
from channels.jobs import retrying
from channels.platform import Refused
from hub.client.outages import may_pass
from hub.protocol.errors import AnetError

T = TypeVar("T")

TRIES = 8


async def transfer(context: Context, attempt: Callable[[], Awaitable[T]]) -> T:
    """Run a transfer, with up to `TRIES` tries. Failures during an outage do not count."""
    failures = 0

    async def counted() -> T:
        nonlocal failures
        try:
            return await attempt()
        except AnetError as error:
            if may_pass(error) and not context.faults.get("listening"):
                failures += 1
                if failures == TRIES:
                    context.note_error(error.message)
                    raise Refused(f"The file failed to pass {TRIES} times.") from None
            raise

    return await retrying(counted)
