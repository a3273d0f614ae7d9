"""Pause and retry when runs are refused by a usage limit, an expired login or a node fault.

A refusal does not say whether it applies to one request or to all. So while only one task has been
refused, the next task is tried. If that is refused too, all tasks wait. If it succeeds, the first
task becomes a suspect: it blocks no others, and fails after a few more tries.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

from hub.protocol.errors import AnetError, Reason

FIRST_WAIT_SECONDS = 15.0
SUSPECT_TRIES = 3
"""With the waits between them they span a minute, in which a limit per minute would have lifted."""
_LONGEST_WAIT_SECONDS = 15 * 60
_FURTHEST_RESET_SECONDS = 35 * 86_400  # No provider's window is longer than a month.
_LOOK_SECONDS = 10  # Timers stand still while the machine sleeps, and a limit does not.
_TASKS_REMEMBERED = 100


class _Wait:
    """A timer that ends at a wall-clock time."""

    def __init__(self, on_end: Callable[[], None]) -> None:
        self.until = 0.0
        self._on_end = on_end
        self._seconds = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def pending(self) -> bool:
        return self._timer is not None

    def begin(self, until: float) -> None:
        self.cancel()
        self.until, self._seconds = until, until - time.time()
        self._arm(self._seconds)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _arm(self, left: float) -> None:
        self._timer = asyncio.get_running_loop().call_later(min(left, _LOOK_SECONDS), self._look)

    def _look(self) -> None:
        # More is left than there ever was if the clock has gone back.
        if 0 < (left := self.until - time.time()) <= self._seconds + 1:
            self._arm(left)
        else:
            self._timer = None
            self._on_end()


@dataclass
class _Refused:
    """The retry state of a task that was refused and is queued again."""

    wait: _Wait
    """Its own, as a suspect."""
    times: int = 0
    last_at: float = 0
    steps_aside: bool = False
    suspect_tries: int | None = None


class AutoPause:
    """The pause state for one source of refusals, such as a login. Times are Unix seconds."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.cause: AnetError | None = None
        """It lasts until a run is answered, so that a failed try raises no second notice."""
        self.id = ""
        self.resets_at: float | None = None
        self.wait = _Wait(on_change)
        self._on_change = on_change
        self._tries = 0
        self._since = 0.0
        self._refused: dict[str, _Refused] = {}
        self._witnesses: set[str] = set()  # The tasks that `cause` has turned away.

    @property
    def in_doubt(self) -> bool:
        """Whether `cause` might apply to only one task."""
        return len(self._witnesses) == 1 and all(
            self._refused[task_id].steps_aside for task_id in self._witnesses
        )

    @property
    def stops_all(self) -> bool:
        return self.wait.pending and not self.in_doubt

    def lets_try(self, task_id: str) -> bool:
        if task_id in self._witnesses:
            return not self.wait.pending
        refused = self._refused.get(task_id)
        return not (self.stops_all or (refused and refused.wait.pending))

    def place_of(self, task_id: str) -> float:
        """Return a sort key that puts refused tasks last, least recently tried first."""
        refused = self._refused.get(task_id)
        return refused.last_at if self.cause and refused and refused.steps_aside else 0

    def refused(self, task_id: str, error: AnetError, at_once: bool) -> bool:
        """Note a refusal, and return whether the task is to blame and should fail.

        `at_once` says that the run had done nothing yet.
        """
        now, said = time.time(), error.facts.get("resets_at")
        named = said if isinstance(said, int | float) else 0
        resets_at = named if now < named < now + _FURTHEST_RESET_SECONDS else None
        task = self._remember(task_id)
        task.times, task.last_at = task.times + 1 if at_once else 0, time.monotonic()
        if at_once and task.suspect_tries is not None:
            task.suspect_tries += 1
            task.wait.begin(max(now + 2 * FIRST_WAIT_SECONDS, resets_at or 0))
            return task.suspect_tries >= SUSPECT_TRIES
        # A reset time is believed once, and a login is never one request's fault.
        task.steps_aside = (
            task.times > (1 if resets_at else 0) and error.reason is not Reason.LOGIN_EXPIRED
        )
        self._witnesses.add(task_id)
        if not self.in_doubt:
            for other in self._refused.values():
                other.suspect_tries = None
        # Otherwise a run that was under way has met the same, and says nothing new.
        if not self.wait.pending or (resets_at or 0) > (self.resets_at or 0):
            self._hold(error, resets_at)
        self._on_change()
        return False

    def answered(self, began: float) -> None:
        """Record a run that was not refused. `began` is its start on the monotonic clock."""
        if self.cause is None:
            return
        soon = self.resets_at or time.time() + FIRST_WAIT_SECONDS
        if began > self._since and self.in_doubt:
            suspect = self._refused[next(iter(self._witnesses))]
            suspect.suspect_tries = 0
            suspect.wait.begin(min(self.wait.until, soon))
            self._lift()
        elif self.wait.pending:  # It works in part, so the waits start over.
            self._tries = 0
            self.wait.begin(min(self.wait.until, soon))
            self._on_change()
        else:
            self._lift()

    def forget(self, task_id: str) -> None:
        """Forget a task that has left the queue. A wait that only it had caused ends."""
        if task := self._refused.pop(task_id, None):
            task.wait.cancel()
        if task_id in self._witnesses:
            self._witnesses.remove(task_id)
            if not self._witnesses:
                self._lift()

    def try_again(self) -> None:
        self.close()
        self._on_change()

    def close(self) -> None:
        for wait in (self.wait, *(task.wait for task in self._refused.values())):
            wait.cancel()

    def _remember(self, task_id: str) -> _Refused:
        if task_id not in self._refused:
            if len(self._refused) >= _TASKS_REMEMBERED:
                self.forget(next(iter(self._refused)))
            self._refused[task_id] = _Refused(_Wait(self._on_change))
        return self._refused[task_id]

    def _hold(self, error: AnetError, resets_at: float | None) -> None:
        if self.cause is None:
            self.id, self._tries, self._since = secrets.token_hex(8), 0, time.monotonic()
        elif not self.wait.pending:
            self._tries += 1
        self.cause, self.resets_at = error, resets_at
        # Even with a time to go by, a provider that keeps refusing is asked less and less often.
        seconds = (1 if resets_at else FIRST_WAIT_SECONDS) * 2 ** min(self._tries, 10)
        self.wait.begin(max(time.time() + min(seconds, _LONGEST_WAIT_SECONDS), resets_at or 0))

    def _lift(self) -> None:
        self.cause = self.resets_at = None
        self._witnesses.clear()
        self.wait.cancel()
        self._on_change()
