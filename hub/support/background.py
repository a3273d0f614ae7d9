"""Start background tasks so that none can fail unnoticed.

A crash is logged with its traceback. A loop is started again, and `failing` lists it for as long as
it keeps failing. `what` names the work for a person, as in "Reporting host health".
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from functools import partial
from typing import Any, Self, TypeVar

from hub.protocol.errors import AnetError, Reason
from hub.support.backoff import Backoff
from hub.support.open_files import ran_out

T = TypeVar("T")

_log = logging.getLogger(__name__)

_FAILURES_TO_SHOW = 3
_STEADY_SECONDS = 30
"""A loop that has run this long since its last failure counts as working."""

_tasks: set[asyncio.Task[Any]] = set()  # The event loop holds its tasks only weakly.
_failed: set["Loop"] = set()
_current: ContextVar["Loop"] = ContextVar("loop")


def spawn(work: Coroutine[Any, Any, T], what: str, log: logging.Logger = _log) -> asyncio.Task[T]:
    """Run `work` once, and log it if it fails. The caller may cancel or await the task."""
    task = asyncio.create_task(work, name=what)
    _tasks.add(task)
    task.add_done_callback(partial(_ended, log))
    return task


def worked() -> None:
    """Report, from inside a loop that never returns, that it works. This resets its back-off."""
    if loop := _current.get(None):
        loop.worked()


def failing() -> list["Loop"]:
    """Return the loops of this process that keep failing."""
    return sorted((loop for loop in _failed if loop.keeps_failing), key=lambda loop: loop.what)


class Background:
    """A group of background tasks, which are cancelled at `close` or the end of `async with`."""

    def __init__(self, log: logging.Logger = _log) -> None:
        self.log = log
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    def start(self, work: Coroutine[Any, Any, T], what: str) -> asyncio.Task[T]:
        """Run `work` once, as `spawn` does."""
        task = spawn(work, what, self.log)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if self._closed:
            task.cancel()
        return task

    def keep(
        self, step: Callable[[], Awaitable[object]], what: str, backoff: Backoff | None = None
    ) -> asyncio.Task[None]:
        """Call `step` again and again: at once when it returns, after a back-off when it fails."""
        loop = Loop(what, self, backoff or Backoff())
        return self.start(self._repeat(loop, step, 0, 0), what)

    def retry(
        self, step: Callable[[], Awaitable[object]], what: str, backoff: Backoff | None = None
    ) -> asyncio.Task[None]:
        """Call `step` until it returns, with a back-off after each failure."""
        loop = Loop(what, self, backoff or Backoff())
        return self.start(self._repeat(loop, step, 0, None), what)

    def every(
        self,
        seconds: float,
        step: Callable[[], Awaitable[object]],
        what: str,
        *,
        at_once: bool = False,
    ) -> asyncio.Task[None]:
        """Call `step` with `seconds` between calls, and sooner after one that failed."""
        loop = Loop(what, self, Backoff(min(seconds, 1), min(seconds, 30)))
        return self.start(self._repeat(loop, step, 0 if at_once else seconds, seconds), what)

    def cancel(self) -> None:
        """Cancel every task, and any that is started later, without waiting."""
        self._closed = True
        for task in self._tasks:
            task.cancel()

    async def close(self) -> None:
        """Cancel every task, and wait until all have ended."""
        if not self._closed:
            self.cancel()
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def _repeat(
        self,
        loop: "Loop",
        step: Callable[[], Awaitable[object]],
        delay: float,
        between: float | None,
    ) -> None:
        _current.set(loop)
        task = asyncio.current_task()
        assert task
        try:
            while not self._closed:  # A step may have swallowed the cancellation.
                if delay or between is not None:
                    await asyncio.sleep(delay)
                if between == 0:  # Only such a step may work without ever returning.
                    loop.began = time.monotonic()
                try:
                    await step()
                except asyncio.CancelledError as error:
                    if task.cancelling():
                        raise
                    delay = loop.failed(error)  # What it awaited was cancelled, not the loop.
                except Exception as error:
                    delay = loop.failed(error)
                else:
                    loop.worked()
                    if between is None:
                        return
                    delay = between
        finally:
            _failed.discard(loop)


class Loop:
    """One background loop's failures since it last worked."""

    def __init__(self, what: str, owner: Background, backoff: Backoff) -> None:
        self.what = what
        self.owner = owner
        self.cause = ""
        self.refusal: AnetError | None = None
        """Its last failure, unless that was a bug."""
        self.began: float | None = None
        self._backoff = backoff
        self._failures = 0

    @property
    def keeps_failing(self) -> bool:
        return self._failures >= _FAILURES_TO_SHOW and not self._is_steady

    @property
    def _is_steady(self) -> bool:
        return self.began is not None and time.monotonic() - self.began > _STEADY_SECONDS

    def problem(self) -> AnetError:
        """Return an error that is safe to show. A bug's text may hold secrets, so omit it."""
        if self.refusal:
            return AnetError(
                self.refusal.reason,
                f"{self.what} keeps failing. {self.cause}",
                case=self.refusal.case,
            )
        kind = self.cause.partition(":")[0]
        return AnetError(
            Reason.INTERNAL,
            f"{self.what} keeps failing ({kind}), and is tried again; `anet logs` says more.",
        )

    def worked(self) -> None:
        if self._failures:
            self.owner.log.info("%s works again", self.what)
            self._failures, self.cause, self.refusal = 0, "", None
            self._backoff.reset()
            _failed.discard(self)

    def failed(self, error: BaseException) -> float:
        """Note the failure, and return how long to wait. A cause that repeats is logged once."""
        if self._is_steady:
            self._failures, self.cause = 0, ""
            self._backoff.reset()
        self.began = None
        self._failures += 1
        _failed.add(self)
        cause, refusal = _explain(error)
        if cause != self.cause:
            _log_failure(self.owner.log, f"{self.what} failed, and is tried again", error)
        # A copy has no traceback, which would keep the step's frames alive.
        self.cause, self.refusal = cause, refusal and refusal.bare()
        return self._backoff.next_delay()


def _ended(log: logging.Logger, task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        _log_failure(log, f"{task.get_name()} failed", error)


def _explain(error: BaseException) -> tuple[str, AnetError | None]:
    """Return the cause in one line, and its `AnetError` if all its failures are expected ones."""
    if isinstance(error, BaseExceptionGroup):
        return _explain((error.split(AnetError)[1] or error).exceptions[0])
    if isinstance(error, AnetError):
        return error.message, error
    if shortage := ran_out(error):
        return shortage.message, shortage
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")[:500], None


def _log_failure(log: logging.Logger, headline: str, error: BaseException) -> None:
    cause, refusal = _explain(error)
    if refusal:
        log.warning("%s: %s", headline, cause)
    else:
        log.error("%s: %s", headline, cause, exc_info=error)


async def together(*calls: Awaitable[object]) -> None:
    """Await all the calls. Unlike `gather`, raise the first error only after all have finished."""
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
