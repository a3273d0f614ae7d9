"""Numbered SQL files, each applied once, in one transaction with its version number."""

import sqlite3
from importlib.resources import files
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import MIB
from hub.sqlite.files import copy, damaged, require_sound, snapshot

_CHECKED_WHOLE_BYTES = 256 * MIB
"""Reading more would hold up the start. In a larger file, damage shows when it is met."""


def load_migrations(package: str) -> list[str]:
    scripts = (files(package) / "migrations").iterdir()
    return [script.read_text("utf-8") for script in sorted(scripts, key=lambda file: file.name)]


def examine(path: Path, migrations: list[str]) -> int:
    """Check that a file can be opened, and return its version. Back it up if it needs migrating."""
    if not (size := path.stat().st_size):
        return 0
    with snapshot(path) as reader:
        version = stored_version(reader, path, migrations)
        due = 0 < version < len(migrations)
        if due or size <= _CHECKED_WHOLE_BYTES:
            require_sound(reader, path)
        if due:
            _keep_copy(reader, path.with_name(f"{path.name}.v{version}"))
    return version


def stored_version(reader: sqlite3.Connection, path: Path, migrations: list[str]) -> int:
    version: int = reader.execute("PRAGMA user_version").fetchone()[0]
    if version > len(migrations):
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"{path} was written by a newer anet (format {version}, this one reads up to "
            f"{len(migrations)}); upgrade anet to open it.",
        )
    if version < 1 and reader.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise damaged(path, "its tables are not anet's")
    return version


def _keep_copy(reader: sqlite3.Connection, target: Path) -> None:
    unfinished = target.with_name(f"{target.name}-unfinished")
    unfinished.unlink(missing_ok=True)
    try:
        copy(reader, unfinished)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


def migrate(connection: sqlite3.Connection, version: int, migrations: list[str]) -> None:
    for number, script in enumerate(migrations[version:], start=version + 1):
        connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
