"""Confine a caller's paths to the nodes' working directories, with symlinks resolved."""

import contextlib
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from hub.protocol.agent_url.frames import Code, RpcError
from hub.protocol.tasks.guests import Guest


def folder_inside(workdir: Path, path: str) -> Path | None:
    with contextlib.suppress(OSError, ValueError):
        root = Path(os.path.realpath(workdir))
        folder = Path(os.path.realpath(root / path))
        if folder.is_relative_to(root) and folder.is_dir():
            return folder
    return None


def starting_folder(workdir: Path, guest: Guest | None) -> Path:
    return (folder_inside(workdir, guest.folder) if guest and guest.folder else None) or workdir


class AllowedFolders:
    """The folders a caller may read. `~` lists one for each agent; absolute paths work too."""

    def __init__(self, roots: Mapping[str, Path]) -> None:
        self.roots = roots

    def is_top(self, path: str) -> bool:
        return path.rstrip("/") in ("~", ".") or not path

    def resolve(self, path: str) -> Path:
        alias, _, rest = path.removeprefix("~/").partition("/")
        given = self.roots[alias] / rest if alias in self.roots else Path(path)
        try:
            found = Path(os.path.realpath(given.expanduser()))
        except (OSError, RuntimeError, ValueError):
            raise RpcError(Code.BAD_PATH, "That is no usable path; correct it.") from None
        if not any(found.is_relative_to(root) for root in self.roots.values()):
            raise RpcError(
                Code.OUTSIDE, "That is outside the agents' working directories; `~` lists them."
            )
        return found

    @contextlib.contextmanager
    def open(self, resolved: Path) -> Iterator[int]:
        """Open a path without following symlinks, which an agent may add after `resolve`."""
        root = next(root for root in self.roots.values() if resolved.is_relative_to(root))
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with contextlib.ExitStack() as opened:
            try:
                descriptor = None
                for step in (str(root), *resolved.relative_to(root).parts):
                    descriptor = os.open(step, flags, dir_fd=descriptor)
                    opened.callback(os.close, descriptor)
                assert descriptor is not None
                mode = os.fstat(descriptor).st_mode
                if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
                    raise RpcError(Code.BAD_PATH, "That is neither a plain file nor a folder.")
                yield descriptor
            except (FileNotFoundError, NotADirectoryError):
                raise RpcError(Code.NO_SUCH_FILE, "There is no such file or folder.") from None
            except OSError as error:
                raise RpcError(Code.OUTSIDE, f"That cannot be read ({error.strerror}).") from None
