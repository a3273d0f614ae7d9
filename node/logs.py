"""Log files: private, bounded in size, and read from the end."""

import contextlib
import io
import logging
import os
from collections import deque
from logging.handlers import RotatingFileHandler
from pathlib import Path

from hub.protocol.limits import MIB


class LogFile(RotatingFileHandler):
    def __init__(self, path: Path) -> None:
        super().__init__(path, maxBytes=MIB, backupCount=1, delay=True)
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))

    def shouldRollover(self, record: logging.LogRecord) -> bool:
        """The inherited one looks the file up twice, and formats each line a second time."""
        self.stream = self.stream or self._open()
        return os.fstat(self.stream.fileno()).st_size >= self.maxBytes

    def doRollover(self) -> None:
        """The daemon's log is also its stdout and stderr, which must not stay with the old file."""
        old = Path(self.baseFilename)
        sharing = [number for number in (1, 2) if _is_open_on(number, old)]
        self._drop_stream()
        super().doRollover()
        self.stream = self._open()
        for number in sharing:
            os.dup2(self.stream.fileno(), number)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # On a full disk, the last lines cannot be written.
            super().close()

    def _drop_stream(self) -> None:
        with contextlib.suppress(OSError):
            if self.stream:
                self.stream.close()

    def _open(self) -> io.TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return os.fdopen(descriptor, "a", encoding="utf-8", errors="backslashreplace")


class NodeLogFile(LogFile):
    """Open only while a line is written, since a machine may have hundreds of nodes."""

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        self._drop_stream()
        self.stream = None

    def move_to(self, path: Path) -> None:
        """After its folder was renamed."""
        self.baseFilename = str(path)


def _is_open_on(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False


def tail(path: Path, lines: int) -> str:
    last: deque[bytes] = deque(maxlen=lines)
    for file in (path.with_name(f"{path.name}.1"), path):
        if file.exists():
            with file.open("rb") as opened:
                last.extend(opened)
    return b"".join(last).decode(errors="replace")
