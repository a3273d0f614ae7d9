"""What the network's agents have used today and in the days before."""

import contextlib
from collections.abc import Callable
from datetime import datetime, time, timedelta

from textual.timer import Timer
from textual.widget import Widget

from anet_tui.client.client import Client
from anet_tui.tui.state import clock
from anet_tui.tui.state.jobs import Coalesced
from hub.protocol.errors import AnetError
from hub.protocol.reports import DailyUsage, Usage
from hub.protocol.tasks.models import TaskSummary

DAYS = 7


class UsageState:
    def __init__(self, owner: Widget, client: Client, changed: Callable[[], None]) -> None:
        self.days: list[DailyUsage] = []
        """A row for each node and day, newest first."""
        self._owner = owner
        self._client = client
        self._changed = changed
        self._counted: dict[str, Usage] = {}
        self._midnight: Timer | None = None
        self.reload = Coalesced(owner, self._load, pause=0.5, paced=True).request

    @property
    def today(self) -> Usage:
        day = clock.today()
        return sum((row for row in self.days if row.day == day), Usage())

    def notice(self, task: TaskSummary) -> None:
        if task.usage != self._counted.pop(task.id, Usage()):
            self.reload()
        if not task.state.ended and (task.usage.tokens or task.cost):
            self._counted[task.id] = task.usage

    async def _load(self) -> None:
        with contextlib.suppress(AnetError):  # The banner says why, and its end asks again.
            self.days = await self._client.hub.usage(DAYS)
        self._changed()
        # A new day brings no event.
        if self._midnight:
            self._midnight.stop()
        tomorrow = datetime.combine(clock.today() + timedelta(days=1), time()).astimezone()
        self._midnight = self._owner.set_timer(
            (tomorrow - clock.now()).total_seconds() + 1, self.reload
        )
