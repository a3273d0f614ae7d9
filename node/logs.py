"""Log files: private, bounded in size, read from the end, and pruned by age."""

import contextlib
import io
import logging
import os
import re
import time
from collections import deque
from collections.abc import Collection
from logging.handlers import RotatingFileHandler
from pathlib import Path

from hub.protocol.limits import MIB

_ENTRY = re.compile(rb"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) (?:task (\S{8})( from )?)?")


class LogFile(RotatingFileHandler):
    def __init__(self, path: Path) -> None:
        super().__init__(path, maxBytes=MIB, backupCount=1, delay=True)
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))

    def shouldRollover(self, record: logging.LogRecord) -> bool:
        """Check the file's size only. The base method stats twice and formats each line again."""
        self.stream = self.stream or self._open()
        return os.fstat(self.stream.fileno()).st_size >= self.maxBytes

    def doRollover(self) -> None:
        """Rotate the file, and redirect stdout and stderr if they pointed to the old one."""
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
    """A log that is open only during a write, since a machine may have hundreds of nodes."""

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        self._drop_stream()
        self.stream = None

    def move_to(self, path: Path) -> None:
        """Point the handler at a new path, after the node's folder is renamed."""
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


def drop_old_entries(log: Path, before: float, kept_tasks: Collection[str] = ()) -> None:
    """Delete log entries older than `before`, except those of `kept_tasks`.

    An entry written while one of those tasks ran stays, unless it names another task. The file is
    rewritten in place, since its writer holds it open. Call this on the event loop, so that no
    entry is written meanwhile.
    """
    cutoff = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(max(before, 0))).encode()
    kept, running = {task[:8].encode() for task in kept_tasks}, set()
    stays = False  # A line without a time belongs to the entry above it.
    for file in (log.with_name(f"{log.name}.1"), log):
        if not file.exists():
            continue
        lines, left = file.read_bytes().splitlines(keepends=True), []
        for line in lines:
            if entry := _ENTRY.match(line):
                at, task, starts = entry.groups()
                if task in kept and starts:
                    running.add(task)
                elif task in kept:
                    running.discard(task)
                stays = at > cutoff or (task in kept if task else bool(running))
            if stays:
                left.append(line)
        if len(left) < len(lines):
            file.write_bytes(b"".join(left))
