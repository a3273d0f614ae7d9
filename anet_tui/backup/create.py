"""Backs up a home, even while its daemon runs.

The parts cannot be copied at the same instant, so each is copied after those that refer to it. In
the backup, a chat's task is then in the hub, a receipt or payment in the hub is in its node's
chain, and an entry in a chain has its key.
"""

import contextlib
import os
import shutil
import sqlite3
import stat
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from anet_tui.backup.archive import Manifest, make_private_folders, pack
from anet_tui.backup.contents import own_files, run_files
from anet_tui.daemon.database_choice import lost_file
from hub.protocol.errors import AnetError, Reason
from hub.sqlite.files import copy, require_sound, snapshot, translating_errors
from node.home import Home
from node.home_files import sync_folder

_TRIES = 3


def back_up(home: Home, target: Path, *, with_hub: bool) -> list[Path]:
    """Write a backup to `target`. Return the skipped run files (links, unreadable files...)."""
    _check_target(home, target)
    if with_hub and (lost := lost_file(home)):
        raise lost
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backing-up-") as name:
            staging, packed = Path(name, "home"), Path(name, "packed")
            made_at, left_out = _copy_steadily(home, staging)
            hub = "included" if with_hub else "elsewhere"
            pack(staging, Manifest(made_at=made_at, home=home.path, hub=hub), packed)
            packed.rename(target)
        sync_folder(target.parent)
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"{target} could not be made ({error.strerror}); check the rights, and that its disk "
            "has room for twice the home's size.",
        ) from None
    return left_out


def _check_target(home: Home, target: Path) -> None:
    if not home.config_file.exists():
        raise AnetError(Reason.NOT_FOUND, f"{home.path} holds no home yet; check ANET_HOME.")
    if not target.parent.is_dir():
        raise AnetError(
            Reason.NOT_FOUND, f"There is no folder {target.parent}; make it, or name another."
        )
    if target.is_symlink() or target.exists():
        raise AnetError(Reason.INVALID_INPUT, f"{target} exists; name another file.")
    if target.resolve().is_relative_to(home.path):
        raise AnetError(
            Reason.INVALID_INPUT, "A backup in the home would be lost with it; name another place."
        )


def _copy_steadily(home: Home, staging: Path) -> tuple[datetime, list[Path]]:
    left_out: list[Path] = []
    for _ in range(_TRIES):
        began = datetime.now(UTC)
        with contextlib.ExitStack() as pinned:
            if _copy_in_order(home, staging, pinned, left_out):
                return began, left_out
        shutil.rmtree(staging)
    raise AnetError(
        Reason.BUSY, "Nodes or tokens kept changing during the backup; try again in a moment."
    )


def _copy_in_order(
    home: Home, staging: Path, pinned: contextlib.ExitStack, left_out: list[Path]
) -> bool:
    """Copy the home to `staging`. Return False if a node or a hub token changed meanwhile."""

    def place(path: Path) -> Path:
        target = staging / path.relative_to(home.path)
        make_private_folders(target.parent)
        return target

    make_private_folders(staging)
    times, hub = _token_times(home), home.server / "hub.db"
    databases = [path for path in own_files(home) if path.suffix == ".db" and path != hub]
    journals = [path for path in databases if path.is_relative_to(home.nodes)]
    held: dict[Path, sqlite3.Connection] = {}
    try:
        # These are only pinned here, so that a large hub does not widen the gap to the journals.
        for path in [*(p for p in databases if p not in journals), *filter(Path.exists, [hub])]:
            with translating_errors(path):
                held[path] = pinned.enter_context(snapshot(path))
        for path in journals:
            with translating_errors(path), snapshot(path) as reader:
                _copy_database(reader, path, place(path))
    except AnetError:
        if _token_times(home) == times:
            raise
    left_out[:] = _copy_run_files(home, place)
    for path in (p for p in own_files(home) if p.suffix != ".db"):
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(path, place(path))
            place(path).chmod(0o600)
    if _token_times(home) != times:
        return False
    for path, reader in held.items():
        with translating_errors(path):
            _copy_database(reader, path, place(path))
    return True


def _copy_run_files(home: Home, place: Callable[[Path], Path]) -> list[Path]:
    """Copy runs' files and return those skipped. Recheck each on opening, as agents may be busy."""
    files, left_out = run_files(home)
    for path in files:
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            continue
        except OSError:
            left_out.append(path)
            continue
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                place(path).touch(0o600)
                with open(descriptor, "rb", closefd=False) as file, place(path).open("wb") as to:
                    shutil.copyfileobj(file, to)
        finally:
            os.close(descriptor)
    return sorted(left_out)


def _copy_database(reader: sqlite3.Connection, path: Path, target: Path) -> None:
    require_sound(reader, path)
    try:
        copy(reader, target)
    except sqlite3.OperationalError as error:  # The source has just been read whole.
        raise OSError(None, str(error)) from None


def _token_times(home: Home) -> dict[Path, int]:
    """Return the change times of the files that hold tokens, which are only replaced whole."""
    times = {}
    for pattern in ("config.json", "nodes/*/token.json", "channels/*/config.json"):
        for path in home.path.glob(pattern):
            with contextlib.suppress(FileNotFoundError):
                times[path] = path.stat().st_mtime_ns
    return times
