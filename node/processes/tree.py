"""Find, freeze and end all processes that an agent started, including detached ones."""

import contextlib
import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterable

import psutil

MARK_VARIABLE = "ANET_RUN"
"""Holds `<home>.<daemon>.<run>`, so that a prefix selects a home's, a daemon's or a run's."""

GRACE_SECONDS = 2
_KILL_SECONDS = 3  # A process stuck in the kernel must not hold up its node for good.
_POLL_SECONDS = 0.02


class ProcessSession:
    """The OS session that an agent leads. Its id can be reused once it has no members."""

    def __init__(self, leader_pid: int) -> None:
        self.id = leader_pid
        try:
            self._leader: psutil.Process | None = psutil.Process(leader_pid)
        except psutil.Error:
            self._leader = None

    @property
    def reused(self) -> bool:
        return psutil.pid_exists(self.id) and not (self._leader and self._leader.is_running())


def end_tree(mark: str, sessions: Iterable[ProcessSession] = ()) -> None:
    """End what carries `mark` or is in `sessions`, with its descendants. Blocks until done.

    psutil checks a process's start time before each signal, so a reused pid gets none.
    """
    sessions = list(sessions)
    members = _signal(_find(mark, sessions, set()), signal.SIGTERM)
    if not members:
        return
    thaw_tree(members)  # A frozen process could not act on the signal.
    deadline = time.monotonic() + GRACE_SECONDS
    while any(map(_alive, members)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)

    # Each round also catches what the last one's members started before they died.
    deadline = time.monotonic() + _KILL_SECONDS
    while members := _signal(_find(mark, sessions, members), signal.SIGKILL):
        if time.monotonic() > deadline:
            return
        time.sleep(_POLL_SECONDS)


def freeze_tree(mark: str, sessions: list[ProcessSession], stopped: set[psutil.Process]) -> bool:
    """Suspend what `end_tree` would end, adding it to `stopped`. Return False if any runs on."""
    seen: set[psutil.Process] = set()
    # Each round also catches what the last one's members started before they stopped.
    while fresh := _find(mark, sessions, seen) - seen:
        seen |= fresh
        running = {process for process in fresh if _status(process) != psutil.STATUS_STOPPED}
        stopped |= _signal(running, signal.SIGSTOP)
        if any(map(_alive, running - stopped)):
            return False
    return True


def thaw_tree(stopped: set[psutil.Process]) -> None:
    # Children first: a shell that saw its child stand still would go on to its next line.
    for process in sorted(stopped, key=_birth, reverse=True):
        with contextlib.suppress(psutil.Error):
            process.resume()


def _find(
    mark: str, sessions: list[ProcessSession], known: set[psutil.Process]
) -> set[psutil.Process]:
    found: list[psutil.Process] = []
    children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
    by_session: defaultdict[int, list[psutil.Process]] = defaultdict(list)
    for pid in psutil.pids():
        if pid in (0, os.getpid()):
            continue
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            own_mark = _mark_of(process)
            if own_mark and not own_mark.startswith(mark):
                continue  # Another daemon answers for it, even if our agent started that daemon.
            if own_mark or process in known:
                found.append(process)
            children[process.ppid()].append(process)
            by_session[os.getsid(pid)].append(process)

    for session in sessions:
        if not session.reused:
            found += by_session.pop(session.id, [])
    for process in found:  # Grows as it is walked.
        found += children.pop(process.pid, []) + by_session.pop(process.pid, [])
    return set(filter(_alive, found))


def _mark_of(process: psutil.Process) -> str | None:
    try:
        return process.environ().get(MARK_VARIABLE)
    except (psutil.Error, OSError):
        return None


def _alive(process: psutil.Process) -> bool:
    return _status(process) not in (None, psutil.STATUS_ZOMBIE)


def _status(process: psutil.Process) -> str | None:
    try:
        return process.status() if process.is_running() else None
    except psutil.Error:
        return None


def _signal(processes: set[psutil.Process], number: signal.Signals) -> set[psutil.Process]:
    """Send a signal, parents first. Return the processes that received it."""
    reached = set()
    # Parents first: a script that saw its child die would go on to its next line.
    for process in sorted(processes, key=_birth):
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)
            reached.add(process)
    return reached


def _birth(process: psutil.Process) -> tuple[float, int]:
    try:
        return process.create_time(), process.pid
    except psutil.Error:
        return 0, process.pid
