"""Which of a home's files belong in a backup."""

import os
from fnmatch import fnmatch
from pathlib import Path

from node.home import Home

REPLACED = "replaced-"
RESTORING = ".restoring-"
RUN_FILES = Path("work/.files")
"""Results' files wait here for the hub. The rest of `work` is the agents' own."""

# What lasts only while a daemon runs, or a write, and the side files of databases.
_PASSING = ("*.lock", "*.sock", ".writing-*", ".creating-*", "*.db-*", "*.db.*")
_STAYING = ("work", "daemon.log*", f"{REPLACED}*", f"{RESTORING}*", "lost+found")


def stays_in_place(name: str) -> bool:
    """Whether backup and restore both pass over this entry of the home."""
    return _matches(name, (*_STAYING, "*.lock", "*.sock"))


def entries_of(home: Home) -> list[Path]:
    return [path for path in sorted(home.path.glob("*")) if not stays_in_place(path.name)]


def own_files(home: Home) -> list[Path]:
    """Links are followed, since `server` or a key may have been moved to another disk."""
    found = []
    for entry in entries_of(home):
        found.append(entry)
        for folder, inner, names in os.walk(entry, onerror=_unless_gone, followlinks=True):
            inner[:] = [name for name in inner if not _matches(name, (".creating-*",))]
            found += (Path(folder, name) for name in names)
    return sorted(path for path in found if path.is_file() and not _matches(path.name, _PASSING))


def run_files(home: Home) -> list[Path]:
    """Agents write these, so a link among them is never followed."""
    walk = os.walk(home.path / RUN_FILES)
    found = (Path(folder, name) for folder, _, names in walk for name in names)
    return [path for path in found if not path.is_symlink() and path.is_file() and _named(path)]


def _named(path: Path) -> bool:
    return str(path).isprintable()


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
