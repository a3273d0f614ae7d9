"""Tasks that serve a turn from the side: they end with it, and a failure of theirs ends it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from node.worker.tracebacks import clear_frames


class _Finished(Exception):
    """Makes the group cancel its tasks, where it would wait for them."""


@contextlib.asynccontextmanager
async def sidework() -> AsyncIterator[asyncio.TaskGroup]:
    """Raises the first failure itself, not a group."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
            raise _Finished
    except ExceptionGroup as failures:
        clear_frames(failures)
        # In no variable, which would form a cycle with this frame.
        if not isinstance(failures.exceptions[0], _Finished):
            raise failures.exceptions[0] from failures.exceptions[0].__cause__
