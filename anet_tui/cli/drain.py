"""Waiting for a daemon's turns to finish, with progress on stderr."""

import asyncio
import contextlib
import math
import time
from collections.abc import Iterator

from anet_tui.cli.output import note
from anet_tui.cli.signals import run_interruptibly
from anet_tui.client import given_token
from anet_tui.daemon.lock import lock_holder
from anet_tui.format import counted, duration, short_id
from hub.protocol.errors import AnetError, Reason
from node.control.client import ControlClient
from node.control.drain import Unfinished, drain_file
from node.home import Home
from node.leases import lease

_POLL_SECONDS = 0.1
_REMINDER_SECONDS = 30
_NAMED = 5


@contextlib.contextmanager
def drained(home: Home, timeout: float | None) -> Iterator[None]:
    """Inside, nothing runs and nothing starts. If this command dies, the daemon carries on."""
    if lock_holder(home) is None:
        yield
        return
    taken = AnetError(
        Reason.WRONG_STATE,
        "The daemon is being drained already; wait, or stop it with `anet down`.",
    )
    with lease(drain_file(home), taken):
        run_interruptibly(lambda: _wait_or_call_off(home, math.inf if timeout is None else timeout))
        yield


async def _wait_or_call_off(home: Home, timeout: float) -> None:
    try:
        await _wait(home, timeout)
    except asyncio.CancelledError:
        note("The drain is called off, and the nodes take work again.")
        raise


async def _wait(home: Home, timeout: float) -> None:
    began = told_at = time.monotonic()
    told: set[Unfinished] = set()
    async with contextlib.aclosing(ControlClient(home, given_token())) as daemon:
        while left := await daemon.drain():
            now = time.monotonic()
            if now - began >= timeout:
                return note(f"Time is up; interrupting {_listed(left)}.")
            if not told:
                note("Taking no new work. Ctrl-C calls this off; `anet down` stops at once.")
            if set(left) != told or now - told_at >= _REMINDER_SECONDS:
                note(f"{duration(now - began):>6}  waiting for {_listed(left)}")
                told, told_at = set(left), now
            await asyncio.sleep(_POLL_SECONDS)
    return note("Every turn has finished.") if told else None


def _listed(left: list[Unfinished]) -> str:
    names = [
        f"{turn.node} {short_id(turn.task_id)}"
        + " (needs you: see `anet approvals ls`, or `anet resume`)" * turn.waits_for_a_person
        for turn in sorted(left, key=lambda turn: not turn.waits_for_a_person)
    ]
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return f"{counted(len(left), 'turn')}: {', '.join(names[:_NAMED])}{more}"
