"""Blocking waits on processes, kept off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """Run `work` in a new thread. In a shared pool, long waits would block each other."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)


async def despite_cancellation(work: Callable[[], None]) -> None:
    """Run `work` to completion in a thread, and only then raise any cancellation."""
    done = in_thread(work)
    cancellation = None
    while not done.done():
        try:
            await asyncio.shield(done)
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation
