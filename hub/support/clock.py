"""Clocks that are not affected by machine sleep or by a briefly wrong system clock."""

import time

TICK_SECONDS = 5.0
SETTLING_SECONDS = 300
"""How long a jump of the system clock has to last before it is believed."""
SKEW_SECONDS = 60
"""How far the right clocks of two machines may differ."""

_DRIFT_SECONDS = 5
# Both count through sleep, so that waking up is no jump. The second is for macOS.
_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class AwakeClock:
    """Counts the seconds since its creation, excluding sleep. Read it at least once a tick.

    No system clock excludes both a suspended machine and a stopped process, so a long gap between
    two readings counts as sleep.
    """

    def __init__(self) -> None:
        self._last_reading = time.monotonic()
        self._elapsed = 0.0

    def now(self) -> float:
        reading = time.monotonic()
        self._elapsed += min(reading - self._last_reading, 2 * TICK_SECONDS)
        self._last_reading = reading
        return self._elapsed


class JumpWatch:
    """Notices when the system clock jumps, by comparing it with the machine's uptime."""

    def __init__(self) -> None:
        self._believed = self._offset = time.time() - time.clock_gettime(_UPTIME)
        self._jumped_at = 0.0

    def readings(self) -> tuple[float, float]:
        """Return the system time, and the time without any jump that is too recent to trust."""
        now, uptime = time.time(), time.clock_gettime(_UPTIME)
        before, self._offset = self._offset, now - uptime
        if abs(self._offset - before) > _DRIFT_SECONDS:
            self._jumped_at = uptime
        steady = abs(self._offset - self._believed) <= _DRIFT_SECONDS
        if steady or uptime - self._jumped_at >= SETTLING_SECONDS:
            self._believed = self._offset
            return now, now
        return now, self._believed + uptime


_watch = JumpWatch()


def earliest_now() -> float:
    """`time.time()`, less any recent jump ahead. Use it to decide that something has expired."""
    return min(_watch.readings())


def latest_now() -> float:
    """`time.time()`, less any recent jump back. Use it to set when something will expire."""
    return max(_watch.readings())
