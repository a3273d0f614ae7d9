"""Run output that no hub has accepted. It stays on this machine until a person removes it."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path

from hub.protocol.tasks.work import Attempt
from node.home import Home
from node.home_files import write_private


def files_root(home: Home, aid: str) -> Path:
    """Return the folder for a node's run files, which is kept apart from its keys."""
    return home.work / ".files" / aid[-16:]


class Unsent:
    """The store of unsent output: a folder for each run, with its texts and `files`."""

    def __init__(self, files_root: Path) -> None:
        self.path = files_root / "unsent"

    def folders(self) -> list[Path]:
        return sorted(self.path.iterdir()) if self.path.is_dir() else []

    def folder_of(self, attempt: Attempt) -> Path:
        # A task's id comes from the hub, which does not get to choose a path.
        name = re.sub(r"[^\w-]", "_", attempt.task_id, flags=re.ASCII)[:40]
        return self.path / f"{name}-attempt-{attempt.number}"

    def keep_texts(self, folder: Path, texts: Mapping[str, str | None]) -> None:
        """Write each text to a file of that name, unless an earlier call has."""
        self._make(folder)
        for name, text in texts.items():
            if text and not (folder / name).exists():
                write_private(folder / name, text.encode())

    def keep_files(self, folder: Path, files: Path) -> None:
        """Move the directory `files` into `folder`, under an unused name."""
        self._make(folder)
        names = chain(["files"], (f"files-{number}" for number in count(2)))
        files.rename(next(folder / name for name in names if not (folder / name).exists()))

    def notice(self) -> str | None:
        """Return a sentence that says where unsent output is kept, or None if there is none."""
        if not (folders := self.folders()):
            return None
        runs, place = (
            ("A run", folders[0]) if len(folders) == 1 else (f"{len(folders)} runs", self.path)
        )
        kept = f"It is kept in {place} until you delete it."
        return f"{runs} left output that is not on the hub. {kept}"

    def _make(self, folder: Path) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)


def unlock_tree(top: Path) -> None:
    """Let the owner read, move and delete all of a tree, whatever modes an agent gave it."""
    waiting = [top]
    while waiting:
        with contextlib.suppress(OSError):  # Whoever then needs that part meets the error.
            mode = (path := waiting.pop()).lstat().st_mode
            is_folder = stat.S_ISDIR(mode)
            needed = stat.S_IRWXU if is_folder else stat.S_IRUSR if stat.S_ISREG(mode) else 0
            if needed & ~mode:
                path.chmod(stat.S_IMODE(mode) | needed)
            if is_folder:
                waiting += path.iterdir()


def remove_tree(top: Path) -> None:
    """Delete a tree that an agent has written to, if it exists."""
    if os.path.lexists(top):
        unlock_tree(top)
        shutil.rmtree(top)
