"""A schedule's timing, as people type it and read it."""

import os
import re
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from hub.protocol.errors import AnetError, Reason
from hub.protocol.schedules import DAY_SECONDS, LONGEST_INTERVAL, ScheduleSummary, Timing

_UNITS = {"w": 7 * DAY_SECONDS, "d": DAY_SECONDS, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,9})([wdhms])")


def interval_in(typed: str) -> int:
    """Parse text such as `1h30m` into seconds."""
    text = typed.replace(" ", "").lower()
    seconds = sum(int(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    if _PART.sub("", text) or not 0 < seconds <= LONGEST_INTERVAL:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{typed[:40]!r} is no interval from 1s to 366d; write one such as 15m, 1h30m or 2d.",
        )
    return seconds


def local_zone() -> str:
    """Return the name of this machine's time zone, which the hub needs for daylight saving."""
    name = os.environ.get("TZ", "").lstrip(":") or "/etc/localtime"
    if not name.startswith("/"):
        return name
    if found := re.search(r"zoneinfo[^/]*/(.+)", str(Path(name).resolve())):
        return found[1]
    if time.timezone == time.altzone == 0:
        return "UTC"
    raise AnetError(
        Reason.INVALID_INPUT,
        "This machine's time zone has no name; add one, as in --tz Asia/Tokyo.",
    )


def timing_text(timing: Timing) -> str:
    if timing.every is None:
        return f"{timing.cron} ({timing.zone})"
    parts, rest = [], timing.every
    for unit, seconds in _UNITS.items():
        number, rest = divmod(rest, seconds)
        parts += [f"{number}{unit}"] if number else []
    return f"every {''.join(parts)}"


def time_in_zone(moment: datetime | None, timing: Timing) -> str:
    return f"{moment.astimezone(ZoneInfo(timing.zone)):%a %Y-%m-%d %H:%M %Z}" if moment else "never"


def last_turn(schedule: ScheduleSummary) -> str | None:
    """Return the state of the schedule's last task, or why its last turn sent none."""
    return schedule.last_task_state if schedule.last_outcome == "sent" else schedule.last_outcome
