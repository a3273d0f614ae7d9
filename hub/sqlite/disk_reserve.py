"""Reserve the last free space on a disk for finishing the work that is already running."""

import contextlib
import os
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import MIB

KEPT_BYTES = 128 * MIB
_SPARE_BYTES = 32 * MIB
"""The largest result is written five times on its way from the agent to its place in the hub."""


def _full(then: str) -> AnetError:
    return AnetError(
        Reason.DISK_FULL,
        f"The hub's disk is nearly full, and its last {KEPT_BYTES // MIB} MiB are kept for running "
        f"tasks; free some space there, or prune old tasks, {then}.",
    )


class DiskReserve:
    """Refuses new work when the disk is nearly full.

    It also keeps a spare file, and deletes it if other programs use up the reserved space.
    """

    def __init__(self, database: Path) -> None:
        self._folder = str(database.parent)
        self._spare = database.with_name(f"{database.name}.spare")
        self._has_spare = self._spare.exists()
        self._free = 0

    def measure(self) -> None:
        """Read the free space, and create or delete the spare file. Runs once per write group."""
        try:
            disk = os.statvfs(self._folder)
        except OSError:  # The write will meet the same, and report it.
            return
        # Some network and FUSE file systems have no size.
        self._free = disk.f_bavail * disk.f_frsize if disk.f_blocks else 2**62
        if self._has_spare and self._free < _SPARE_BYTES:
            self.release_spare()
        elif not self._has_spare and self._free > KEPT_BYTES + _SPARE_BYTES:
            self._set_spare_aside()

    def take(self, size: int) -> None:
        """Reserve space for new work, or raise. Data counts twice: in the log and the file."""
        if self._free - 2 * size < KEPT_BYTES:
            raise _full("and send this again")
        self._free -= 2 * size

    def problem(self) -> AnetError | None:
        """Return the error that even the smallest new work would get now, if any."""
        self.measure()
        return _full("since it takes no new work until then") if self._free < KEPT_BYTES else None

    def release_spare(self) -> None:
        self._has_spare = False
        with contextlib.suppress(OSError):
            self._spare.unlink()

    def _set_spare_aside(self) -> None:
        self._has_spare = True
        with contextlib.suppress(OSError):
            self._spare.touch(0o600)
            with self._spare.open("r+b") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, _SPARE_BYTES)
                else:
                    file.write(bytes(_SPARE_BYTES))
