"""One stream of hub events, shared by all components of a channel."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import AsyncGenerator, Callable

from channels.context import Context
from channels.jobs import retrying
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.tasks.models import TaskSummary
from hub.support.background import worked
from hub.support.backoff import rest

_REMEMBERED = 2_000
_UNHEARD_SECONDS = 1


class Feed:
    def __init__(self, context: Context) -> None:
        self.listeners: list[Callable[[Event], None]] = []
        self.following = False
        self._context = context
        # A task's first events may come before the reply that names it.
        self._recent: OrderedDict[str, TaskSummary] = OrderedDict()
        self._waiters: dict[str, set[asyncio.Event]] = {}
        self._gaps = 0
        self._last_id: str | None = None

    async def follow(self) -> None:
        """Read hub events, resuming after the last one seen. Raise when the stream ends."""
        try:
            async with contextlib.aclosing(self._context.hub.events(self._last_id)) as events:
                async for event in events:
                    self._last_id, self.following = event.id, True
                    self._context.report("hub", None)
                    self._take(event)
                    worked()
        except AnetError as error:
            self._context.report("hub", error.message)
            raise
        finally:
            self.following = False
        raise AnetError(Reason.HUB_UNREACHABLE, "The hub closed the stream; reconnecting.")

    async def changes(self, task: TaskSummary, seconds: float) -> AsyncGenerator[TaskSummary, None]:
        while True:
            yield (task := await self.newer(task, seconds))

    async def newer(self, task: TaskSummary, seconds: float) -> TaskSummary:
        """Wait up to `seconds` for the task to change, and return its latest version."""
        if (heard := self._recent.get(task.id, task)).version > task.version:
            return heard
        if task.id not in self._recent:  # It may have changed before the stream began.
            seconds = min(seconds, _UNHEARD_SECONDS)
        wake = asyncio.Event()
        self._waiters.setdefault(task.id, set()).add(wake)
        try:
            await rest(wake, seconds)
        finally:
            self._waiters[task.id].remove(wake)
            if not self._waiters[task.id]:
                del self._waiters[task.id]
        heard = self._recent.get(task.id) or await retrying(lambda: self._load(task.id))
        return max(task, heard, key=lambda copy: copy.version)

    async def _load(self, task_id: str) -> TaskSummary:
        gaps = self._gaps
        task = await self._context.hub.wait(task_id, 0)
        if gaps == self._gaps:
            self._remember(task)
        return task

    def _remember(self, task: TaskSummary) -> None:
        known = self._recent.pop(task.id, task)
        self._recent[task.id] = max(task, known, key=lambda copy: copy.version)
        if len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)

    def _take(self, event: Event) -> None:
        woken = []
        if task := event.task:
            self._remember(task)
            woken = [self._waiters.get(task.id, set())]
        elif event.kind == "reset":
            self._gaps += 1
            self._recent.clear()
            woken = list(self._waiters.values())
        for wake in set[asyncio.Event]().union(*woken):
            wake.set()
        for listener in self.listeners:
            listener(event)
