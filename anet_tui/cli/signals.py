"""Running a command's coroutine so that Ctrl-C and other signals end it in good order, quietly."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_may_block = ContextVar("may_block", default=True)


@contextlib.contextmanager
def cut_only_at_awaits() -> Iterator[None]:
    """For code that asks nothing, and cleans up with a client that must not be cut in mid-step."""
    before = _may_block.set(False)
    try:
        yield
    finally:
        _may_block.reset(before)


def run_interruptibly(work: Callable[[], Awaitable[T]]) -> T:
    """The first signal lets `work` clean up, and a second does not wait for that."""
    received: list[int] = []

    async def guarded() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task

        def interrupt(number: int, frame: object) -> None:
            if received and number == signal.SIGHUP:  # Both a terminal and its shell send one.
                return
            received.append(number)
            # Blocked on stdin or at a prompt, the task would never notice a cancellation.
            if len(received) > 1 or (asyncio.current_task(loop) is task and _may_block.get()):
                raise SystemExit(128 + number)
            loop.call_soon_threadsafe(task.cancel)

        for number in before:
            signal.signal(number, interrupt)
        return await work()

    before = {
        number: handler
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if (handler := signal.getsignal(number)) is not signal.SIG_IGN
    }
    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        if not received:
            raise
        raise SystemExit(128 + received[0]) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
