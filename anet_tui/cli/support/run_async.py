"""Runs a command's coroutine so that Ctrl-C and other signals end it cleanly.

A signal cancels the coroutine at an `await`, never in the middle of a library's step. A request
that changes something first gets a moment to finish, so that its outcome is known.
"""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

from anet_tui.cli.support.output import note, writes
from anet_tui.cli.support.signals import ENDING_SIGNALS, Signals, handle_signals
from hub.client import pending_writes

T = TypeVar("T")

GRACE_SECONDS = 3
_ANSWERED = "anet: Interrupted, but the request that was on its way had gone through."
_UNANSWERED = (
    "anet: Interrupted before a request was answered. It may still take effect, "
    "so check before you repeat it."
)


class _Interruption:
    """Turns the signals that a command receives into the cancellation of its task."""

    def __init__(self) -> None:
        self.number: int | None = None
        self._task: asyncio.Task[object] | None = None
        self._in_flight = 0
        self._known: tuple[str, int] | None = None
        """What became of the change that the signal met, and how much was written by then."""

    def watch(self) -> None:
        self._task = asyncio.current_task()
        pending_writes.watcher.set(self._change)
        handle_signals(self._receive)

    def report(self) -> None:
        """Print the interrupted request's outcome, unless the command has written since."""
        if self._known and self._known[1] == writes():
            note(self._known[0])

    def _receive(self, number: int, frame: object) -> None:
        if self.number and number == signal.SIGHUP:  # Both a terminal and its shell send one.
            return
        again, self.number = self.number, self.number or number
        if again or Signals.blocked or not self._task or self._task.done():
            raise SystemExit(128 + number)
        Signals.pending = number
        self._task.get_loop().call_soon_threadsafe(self._stop)

    def _stop(self) -> None:
        if self._in_flight:
            asyncio.get_running_loop().call_later(GRACE_SECONDS, self._cancel)
        else:
            self._cancel()

    def _cancel(self) -> None:
        """Cancel the task, only once so that it can clean up."""
        if Signals.pending and self._task:
            Signals.pending = None
            self._task.cancel()

    @contextlib.contextmanager
    def _change(self) -> Iterator[None]:
        self._in_flight += 1
        outcome = _UNANSWERED
        try:
            yield
            outcome = _ANSWERED
        except Exception as error:
            facts = getattr(error, "facts", {})
            outcome = _UNANSWERED if facts.get("never_sent") is False else f"anet: {error}"
            raise
        finally:
            self._in_flight -= 1
            if self.number:
                self._known = outcome, writes()
                if not self._in_flight:
                    self._cancel()


def run_interruptibly(work: Callable[[], Awaitable[T]]) -> T:
    """Run `work`. The first signal cancels it and lets it clean up; a second exits at once."""
    interruption = _Interruption()

    async def guarded() -> T:
        interruption.watch()
        try:
            return await work()
        except (SystemExit, asyncio.CancelledError):
            # Generators that were left in mid-loop are closed in no order, and would complain.
            asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)
            raise

    before = {number: signal.getsignal(number) for number in ENDING_SIGNALS}
    try:
        return asyncio.run(guarded())
    finally:
        Signals.pending = None
        for number, handler in before.items():
            signal.signal(number, handler)
        if interruption.number:  # Whatever else has happened since is the signal's doing.
            interruption.report()
            raise SystemExit(128 + interruption.number) from None
