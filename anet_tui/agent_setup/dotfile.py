"""Atomic edits to another program's file, with a backup. Its mode and any symlink are kept."""

import codecs
import contextlib
import glob
import os
import stat
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from node.home_files import write_private

_LARGEST_FILE = 64 * limits.MIB  # Claude Code keeps project history in its file.
_BACKUP = ".anet-bak-"


class Flaw(Exception):
    """A problem with a file. The message continues a sentence that starts with the file's name."""


class Dotfile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = _read(path)
        self.exists = self._content is not None
        try:
            self.text = (self._content or b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Flaw("is not saved as UTF-8; save it so") from None

    def backups(self) -> list[Path]:
        """Return the file's backups, newest first."""
        return sorted(self.path.parent.glob(f"{glob.escape(self.path.name)}{_BACKUP}*"))[::-1]

    def write(self, text: str) -> Path | None:
        """Back up the file and replace its text. Return the backup, or None for a new file."""
        target = Path(os.path.realpath(self.path))
        mode = stat.S_IMODE(target.stat().st_mode) if self.exists else 0o600
        if not mode & stat.S_IWUSR or (self.exists and not os.access(target, os.W_OK)):
            raise Flaw("is read-only; make it writable, or change it where it is generated")
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        mark = codecs.BOM_UTF8 if (self._content or b"").startswith(codecs.BOM_UTF8) else b""
        backup = self.back_up()
        self._check_unchanged()
        write_private(target, mark + text.encode())
        target.chmod(mode)
        return backup

    def remove(self) -> None:
        self._check_unchanged()
        self.path.unlink()

    def back_up(self) -> Path | None:
        """Write a private backup beside the path, not beside a symlink's target.

        These files hold keys, and a symlink may point into a repository.
        """
        if self._content is None:
            return None
        backup = Path(f"{self.path}{_BACKUP}{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
        write_private(backup, self._content)
        return backup

    def _check_unchanged(self) -> None:
        if _read(self.path) != self._content:
            raise Flaw("was changed by another program just now; try again")


def _read(path: Path) -> bytes | None:
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(found.st_mode) or found.st_size > _LARGEST_FILE:
        raise Flaw(f"is not a plain file of at most {_LARGEST_FILE // limits.MIB} MiB; check it")
    return path.read_bytes()


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Dotfile]:
    """Open the file, and turn any problem with it into an `AnetError` that names it."""
    try:
        yield Dotfile(path)
    except Flaw as flaw:
        raise AnetError(Reason.BAD_CONFIG, f"{path} {flaw}.") from None
    except OSError as error:
        raise AnetError(
            Reason.BAD_CONFIG, f"{path} cannot be used ({error.strerror}); check it and its folder."
        ) from None


def line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
