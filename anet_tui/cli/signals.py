"""Running a command's coroutine so that Ctrl-C and other signals end it in good order, quietly."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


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
            if len(received) > 1 or asyncio.current_task(loop) is task:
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
