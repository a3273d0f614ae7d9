"""Inspect and copy a database file without changing it."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from hub.support.open_files import own_shortage

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NOT_OPENED = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


@contextlib.contextmanager
def snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a read-only view of the database that later writes do not affect."""
    # A connection that may write would fold the write-ahead log into the file as it closes.
    address = f"{path.absolute().as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM sqlite_master").fetchone()
        yield reader


def copy(source: sqlite3.Connection, target: Path) -> None:
    target.touch(0o600, exist_ok=False)
    with contextlib.closing(sqlite3.connect(target)) as written:
        source.backup(written)


def require_sound(reader: sqlite3.Connection, path: Path) -> None:
    """Raise if the database is damaged. This reads every page."""
    (verdict,) = reader.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise damaged(path, verdict.splitlines()[-1])


def damaged(path: Path, finding: object) -> AnetError:
    return AnetError(
        Reason.STORAGE_FAILED,
        f"The database {path} is damaged ({finding}), and anet writes nothing more to it; "
        "bring back a backup.",
        case="damaged_database",
    )


def is_damage(error: sqlite3.Error) -> bool:
    return (getattr(error, "sqlite_errorcode", 0) & 0xFF) in _DAMAGE


def translated(error: sqlite3.Error, path: Path) -> Exception:
    if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
        return error  # A fault of ours, not of the disk.
    if is_damage(error):
        return damaged(path, error)
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in _NOT_OPENED and (shortage := own_shortage()):  # SQLite does not pass on the cause.
        return shortage
    return AnetError(
        Reason.STORAGE_FAILED,
        f"The database {path} failed ({error}); check its disk's space and rights, and try again.",
    )


@contextlib.contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise translated(error, path) from error
