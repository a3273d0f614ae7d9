"""A system clock that jumps, for this process alone."""

import contextlib
import time

import pytest

from hub.support import clock

YEAR = 365 * 86_400


@contextlib.contextmanager
def clock_off_by(seconds, believed=False):
    """With `believed`, it is as if the clock had been wrong from the start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda right=time.time: right() + seconds)
        if believed:
            patch.setattr(clock, "_watch", clock.JumpWatch())
        yield


async def sweep(hub):
    """Runs the hub's jobs that go by the time, as it does itself every few seconds."""
    services = hub.services
    for _, job in services._sweeps(services.deadlines._store):
        await job()
