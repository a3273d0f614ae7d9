"""Wire models of schedules (recurring tasks), and the calculation of their next run."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field

from hub.protocol.base import Model, Name, RequestText
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Priority

DAY_SECONDS = 86_400
LONGEST_INTERVAL = 366 * DAY_SECONDS

TurnOutcome = Literal["sent", "skipped", "refused"]

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Timing(Model):
    every: int | None = Field(None, ge=1, le=LONGEST_INTERVAL, description="Seconds; or `cron`.")
    cron: Name | None = Field(None, description="Five fields, as in a crontab.")
    zone: Name = Field("UTC", description="An IANA name, such as Europe/Berlin.")

    def next_after(self, moment: datetime, began: datetime) -> datetime | None:
        """Return the first run time after `moment`, in UTC. An interval counts from `began`."""
        zone, moment = _zone(self.zone), moment.astimezone(UTC)
        if self.cron and not self.every:
            times = _cron_times(self.cron, moment.astimezone(zone))
        elif self.every and not self.cron:
            # Python adds to a local time by the wall clock, which suits whole days alone.
            start = began.astimezone(UTC if self.every % DAY_SECONDS else zone)
            step = timedelta(seconds=self.every)
            passed = (moment - began) // step
            # Turns before `began` count too, since the clock may have been ahead then.
            times = (start + step * turn for turn in count(passed) if turn)
        else:
            raise AnetError(Reason.INVALID_INPUT, "Give either an interval or a cron line.")
        # In the hour that autumn repeats, a local time may have passed once already.
        return next((at for time in times if (at := time.astimezone(UTC)) > moment), None)


class NewSchedule(Timing):
    to: Name = Field(description="A node of this network.")
    text: RequestText
    priority: Priority = Priority.NORMAL
    no_ask: bool = False


class ScheduleSummary(Timing):
    id: str
    node: str
    node_id: str
    creator: str
    title: str = Field(description="The start of the text, on one line.")
    priority: Priority = Priority.NORMAL
    no_ask: bool = False
    created_at: datetime
    next_at: datetime | None = None
    last_at: datetime | None = Field(None, description="When its last turn was due.")
    last_outcome: TurnOutcome | None = None
    last_detail: str | None = Field(None, description="Why that turn sent nothing.")
    last_task_id: str | None = Field(None, description="Of the last turn that sent one.")
    last_task_state: State | None = None
    readable: bool = Field(True, description="False when its text is withheld from the caller.")


class Schedule(ScheduleSummary):
    text: str


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise AnetError(
            Reason.INVALID_INPUT,
            f"The hub knows no time zone {name!r}; give one such as Europe/Berlin or UTC.",
        ) from None


def _cron_times(line: str, start: datetime) -> Iterator[datetime]:
    fields = _NICKNAMES.get(line.strip().lower(), line).split()
    if len(fields) != 5:
        raise _bad_cron(line, f"it has {len(fields)} fields, not 5")
    # cronsim guards a time against daylight saving only if neither of these starts with `*`.
    # A line for every hour needs no guard: it runs in each hour that the day really has.
    if fields[1] not in ("*", "*/1"):
        fields[:2] = re.sub(r"^\*", "0-59", fields[0]), re.sub(r"^\*", "0-23", fields[1])
    try:
        return CronSim(" ".join(fields), start)
    except CronSimError as error:
        raise _bad_cron(line, str(error).lower()) from None


def _bad_cron(line: str, why: str) -> AnetError:
    return AnetError(
        Reason.INVALID_INPUT,
        f"{line!r} is no cron line ({why}); write minute, hour, day, month and weekday, "
        "as in '30 9 * * mon-fri'.",
    )
