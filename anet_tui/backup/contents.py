"""Which of a home's files belong in a backup."""

import contextlib
import os
import stat
from fnmatch import fnmatch
from pathlib import Path

from node.home import Home

REPLACED = "replaced-"
RESTORING = ".restoring-"
RUN_FILES = Path("work/.files")
"""Runs' files wait here for the hub, or stay unsent. The rest of `work` is the agents' own."""
_LONGEST_NAME = 700
"""Bytes of a path in the home. It must also fit under another folder, and macOS allows 1,024."""

# What lasts only while a daemon runs, or a write, and the side files of databases.
_PASSING = ("*.lock", "*.sock", ".writing-*", ".creating-*", "*.db-*", "*.db.*")
_STAYING = ("work", "daemon.log*", f"{REPLACED}*", f"{RESTORING}*", "lost+found")


def stays_in_place(name: str) -> bool:
    """Return whether both backup and restore skip this entry of the home."""
    return _matches(name, (*_STAYING, "*.lock", "*.sock"))


def entries_of(home: Home) -> list[Path]:
    return [path for path in sorted(home.path.glob("*")) if not stays_in_place(path.name)]


def own_files(home: Home) -> list[Path]:
    """List anet's own files. Follow links, since `server` or a key may be on another disk."""
    found = []
    for entry in entries_of(home):
        found.append(entry)
        for folder, inner, names in os.walk(entry, onerror=_unless_gone, followlinks=True):
            inner[:] = [name for name in inner if not _matches(name, (".creating-*",))]
            found += (Path(folder, name) for name in names)
    return sorted(path for path in found if path.is_file() and not _matches(path.name, _PASSING))


def holds_anything(path: Path) -> bool:
    """Return whether the path exists and is more than a tree of empty folders."""
    try:
        return not stat.S_ISDIR(path.lstat().st_mode) or any(map(holds_anything, path.iterdir()))
    except FileNotFoundError:
        return False
    except (OSError, RecursionError):
        return True


def run_files(home: Home) -> tuple[list[Path], list[Path]]:
    """List what runs left: regular files, and others that cannot be copied. Follow no link."""
    files: list[Path] = []
    others, folders = [], [home.path / RUN_FILES]
    while folders:
        folder = folders.pop()
        try:
            for path in sorted(folder.iterdir()):
                with contextlib.suppress(FileNotFoundError):  # A run's files go as it is reported.
                    mode, name = path.lstat().st_mode, str(path.relative_to(home.path))
                    if not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
                        others.append(path)
                    elif stat.S_ISDIR(mode):
                        folders.append(path)
                    else:
                        (files if stat.S_ISREG(mode) else others).append(path)
        except FileNotFoundError:
            continue
        except OSError:
            others.append(folder)
    return files, others


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
