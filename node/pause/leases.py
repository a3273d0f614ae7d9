"""File locks that let a command hold the daemon. A lock ends however the command exits."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from hub.protocol.errors import AnetError
from hub.support.background import Background

_POLL_SECONDS = 0.1


@contextlib.contextmanager
def lease(file: Path, if_taken: AnetError) -> Iterator[None]:
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise if_taken from None
        yield
    finally:
        os.close(descriptor)


def is_leased(file: Path) -> bool:
    try:
        with file.open("rb") as opened:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


class LeaseWatch:
    """Watches a lease from the daemon, polling the file only while it is locked."""

    def __init__(self, file: Callable[[], Path], on_change: Callable[[], None]) -> None:
        self.held = False
        self._file = file
        self._on_change = on_change
        self._watching: asyncio.Task[None] | None = None

    def look(self) -> None:
        was_held, self.held = self.held, is_leased(self._file())
        if not self.held:
            self.close()
        elif self._watching is None:
            what = f"Watching {self._file().name}"
            self._watching = Background().every(_POLL_SECONDS, self._look_again, what)
        if self.held != was_held:
            self._on_change()

    async def _look_again(self) -> None:
        self.look()

    def close(self) -> None:
        if self._watching:
            self._watching.cancel()
            self._watching = None
