"""The lock that allows one daemon per home. It ends with the process, so no pid is ever stale."""

import contextlib
import fcntl
import os
from collections.abc import Iterator

from hub.protocol.errors import AnetError, Reason
from node.home import Home


@contextlib.contextmanager
def hold_lock(home: Home) -> Iterator[None]:
    descriptor = os.open(home.lock_file, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        with _one_at_a_time(home):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise AnetError(
                    Reason.DAEMON_RUNNING,
                    f"A daemon (pid {home.lock_file.read_text()}) already runs for {home.path}; "
                    "use it, stop it with `anet down`, or set ANET_HOME to another folder.",
                ) from None
            os.ftruncate(descriptor, 0)
            os.write(descriptor, str(os.getpid()).encode())
        yield
    finally:
        os.close(descriptor)


def lock_holder(home: Home) -> int | None:
    """Return the pid of the running daemon, or None."""
    if not home.lock_file.exists():
        return None
    with _one_at_a_time(home), home.lock_file.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(file.read())
    return None


@contextlib.contextmanager
def _one_at_a_time(home: Home) -> Iterator[None]:
    """Serialize use of the lock, so a check never finds it without a pid or blocks its taker."""
    descriptor = os.open(home.path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
