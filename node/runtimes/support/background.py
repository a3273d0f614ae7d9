"""Background tasks of a turn. They end with the turn, and their failure ends it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from node.worker.tracebacks import clear_frames


class _Finished(Exception):
    """Raised to make the task group cancel its tasks instead of waiting for them."""


@contextlib.asynccontextmanager
async def side_tasks() -> AsyncIterator[asyncio.TaskGroup]:
    """Yield a task group that cancels its tasks on exit, and raises its first error unwrapped."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
            raise _Finished
    except ExceptionGroup as failures:
        clear_frames(failures)
        # In no variable, which would form a cycle with this frame.
        if not isinstance(failures.exceptions[0], _Finished):
            raise failures.exceptions[0] from failures.exceptions[0].__cause__
