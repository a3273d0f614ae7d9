"""A run's files: those sent to it, in one folder, and those it sends back, in another."""

import asyncio
import errno
import mimetypes
import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hub.client.link import HubLink
from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.signing import content_id, unverified
from hub.protocol.tasks.files import FileRef, harmless_names
from hub.protocol.tasks.work import Assignment
from node.workspace.unsent import remove_tree, unlock_tree

_NO_FAULT_OF_THE_FILE = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class Produced(NamedTuple):
    files: list[FileRef]
    """Those that can be sent."""
    problem: AnetError | None
    """Why the others cannot."""


class Attachments:
    """A run's input and output folders. They are kept until the hub has the outcome."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.incoming = folder / "in"
        self.outgoing = folder / "out"

    async def prepare(self, link: HubLink, work: Assignment, carries_on: bool) -> None:
        """Download the task's files and, when resuming, those that the agent had made."""
        self.outgoing.mkdir(mode=0o700, parents=True, exist_ok=True)
        await _fetch(link, work.attempt.task_id, work.files, self.incoming)
        if carries_on:
            await _fetch(link, work.attempt.task_id, work.set_aside, self.outgoing)

    async def produced(self) -> Produced:
        """Describe what the agent has left in `outgoing`."""
        names = self._outgoing_names()
        return await asyncio.to_thread(self._describe_all, names) if names else Produced([], None)

    def has_more_than(self, files: Iterable[FileRef]) -> bool:
        return bool(set(self._outgoing_names()) - {file.name for file in files})

    async def deliver(self, link: HubLink, files: list[FileRef]) -> None:
        """The folder is gone only if a crash has the report repeated, and then the hub has them."""
        for file in files if os.path.lexists(self._folder) else []:
            await link.upload(await asyncio.to_thread(self._read, file.name))

    def remove(self) -> None:
        remove_tree(self._folder)

    def _outgoing_names(self) -> list[str]:
        """List the output files. Ignore a symlinked folder, which could expose other files."""
        for folder in (self._folder, self.outgoing):
            try:
                mode = folder.lstat().st_mode
            except FileNotFoundError:
                return []
            if not stat.S_ISDIR(mode):
                return []
            if stat.S_IRWXU & ~mode:
                folder.chmod(0o700)
        return sorted(path.name for path in self.outgoing.iterdir())

    def _describe_all(self, names: list[str]) -> Produced:
        unlock_tree(self.outgoing)
        if len(names) > limits.FILES_PER_MESSAGE:
            many = f"left over {limits.FILES_PER_MESSAGE} files; have it make an archive"
            return Produced([], _unsendable(many))
        files, problem = [], None
        for name in names:
            try:
                files.append(self._describe(name))
            except AnetError as error:
                problem = problem or error.bare()
        return Produced(files, problem)

    def _describe(self, name: str) -> FileRef:
        if len(name) > 200 or not name.isprintable():
            raise _unsendable("left a file with an unusable name; have it choose a plain one")
        data = self._read(name)
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return FileRef(name=name, media_type=media_type, size=len(data), cid=content_id(data))

    def _read(self, name: str) -> bytes:
        """Read an output file. Reject symlinks, which could expose other files."""
        problem = f"left {name}, which is no plain file; have it make an archive"
        try:
            descriptor = os.open(self.outgoing / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            if error.errno in _NO_FAULT_OF_THE_FILE:
                raise
            raise _unsendable(problem) from None
        try:
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode):
                raise _unsendable(problem)
            if found.st_size > limits.FILE_BYTES:
                raise _unsendable(
                    f"left {name}, over {limits.FILE_BYTES // limits.MIB} MiB; have it send less"
                )
            with os.fdopen(descriptor, "rb", closefd=False) as file:
                return file.read(found.st_size)
        finally:
            os.close(descriptor)


async def _fetch(link: HubLink, task_id: str, files: list[FileRef], folder: Path) -> None:
    for file, name in zip(files, harmless_names(files), strict=True):
        data = await link.download(task_id, file.cid)
        if content_id(data) != file.cid:
            raise unverified(f"The file {name} is not the one that was sent")
        folder.mkdir(mode=0o700, exist_ok=True)
        await asyncio.to_thread((folder / name).write_bytes, data)


def _unsendable(problem: str) -> AnetError:
    return AnetError(Reason.INVALID_OUTPUT, f"The agent {problem}.")
