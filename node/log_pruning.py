"""Removing a log's old entries, which quote agents' errors and the titles of messages."""

import re
import time
from collections.abc import Collection
from pathlib import Path

_ENTRY = re.compile(rb"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) (?:task (\S{8})( from )?)?")


def drop_old_entries(log: Path, before: float, kept_tasks: Collection[str] = ()) -> None:
    """Those written while one of `kept_tasks` ran stay, unless they name another task.

    The file is rewritten in place, since its writer holds it open. Call it on the event loop,
    so that no entry is written meanwhile.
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
