"""Return the files that change in an `output_dir` during a turn with the task's result."""

import asyncio
import contextlib
import os
import shutil
import stat
from collections.abc import AsyncIterator
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import FILES_PER_MESSAGE, MIB
from hub.protocol.tasks.models import Step
from node.processes.threads import despite_cancellation
from node.runtimes.base import FILES_OUT, Turn

_EACH_BYTES = 16 * MIB
_ALL_BYTES = 64 * MIB
_NAMED = 5

_queue: list[tuple[Path, asyncio.Event]] = []
"""The turns of all nodes that use an output folder or wait for one, oldest first."""


@contextlib.asynccontextmanager
async def collecting(folder: Path, turn: Turn) -> AsyncIterator[None]:
    """Copy what changes in `folder` during the block to the turn's files, however it ends."""
    folder, outgoing = Path(os.path.realpath(folder)), Path(turn.env[FILES_OUT])
    async with _alone_in(folder, turn):
        changes = await asyncio.to_thread(_Changes, folder)
        try:
            yield
        finally:
            await despite_cancellation(lambda: changes.copy_to(outgoing))
            if problem := changes.problem:
                turn.log.warning("%s", problem)
            if note := problem or changes.note:
                title = "Some files of output_dir were not sent"
                turn.output.step(Step(id="output_dir", title=title, status="failed", detail=note))
        if problem:
            raise AnetError(Reason.INVALID_OUTPUT, problem)


@contextlib.asynccontextmanager
async def _alone_in(folder: Path, turn: Turn) -> AsyncIterator[None]:
    """Wait for earlier turns with overlapping folders, so that each file has one known writer."""
    ahead = [
        done
        for other, done in _queue
        if folder.is_relative_to(other) or other.is_relative_to(folder)
    ]
    place = (folder, asyncio.Event())
    _queue.append(place)
    try:
        if ahead:
            with turn.off_the_clock():
                for done in ahead:
                    await done.wait()
        yield
    finally:
        _queue.remove(place)
        place[1].set()


class _Changes:
    def __init__(self, folder: Path) -> None:
        self.problem: str | None = None
        """Why files that belong to the result stayed behind."""
        self.note: str | None = None
        """Names what changed and is never sent."""
        self._folder = folder
        self._before = self._look()

    def copy_to(self, outgoing: Path) -> None:
        sizes, others, unreadable = {}, [], []
        for path, facts in self._look().items():
            if self._before.get(path) == facts:
                continue
            mode, size, _ = facts
            if stat.S_ISREG(mode):
                sizes[path] = size
            elif stat.S_ISDIR(mode):
                unreadable.append(path)
            else:  # A link could lead to something that the agent was never allowed to read.
                others.append(path)
        if others:
            self.note = f"Only plain files are sent, so not {self._names(others)}."
        if (
            len(sizes) > FILES_PER_MESSAGE
            or max(sizes.values(), default=0) > _EACH_BYTES
            or sum(sizes.values()) > _ALL_BYTES
        ):
            largest = sorted(sizes, key=lambda path: -sizes[path])
            self.problem = (
                f"What changed in {self._folder} is over the limit of {FILES_PER_MESSAGE} files, "
                f"{_EACH_BYTES // MIB} MiB each and {_ALL_BYTES // MIB} MiB in all; "
                f"it is still there: {self._names(largest)}."
            )
            return
        for path in sizes:
            name = "-".join(path.relative_to(self._folder).parts)
            while os.path.lexists(outgoing / name):
                name = f"_{name}"
            try:
                shutil.copyfile(path, outgoing / name, follow_symlinks=False)
            except OSError:
                unreadable.append(path)
                with contextlib.suppress(OSError):  # Half a file must not pass for the whole.
                    (outgoing / name).unlink()
        if unreadable:
            self.problem = (
                f"Some of what changed in {self._folder} could not be copied; "
                f"it is still there: {self._names(unreadable)}."
            )

    def _look(self) -> dict[Path, tuple[int, int, int]]:
        """Return the mode, size and change time of each file and each unreadable folder."""
        found: dict[Path, tuple[int, int, int]] = {}
        waiting = [self._folder]
        while waiting:
            path = waiting.pop()
            try:
                facts = path.lstat()
            except FileNotFoundError:
                continue
            except OSError:
                found[path] = stat.S_IFDIR, 0, 0
                continue
            if stat.S_ISDIR(facts.st_mode):
                with contextlib.suppress(OSError):
                    waiting += path.iterdir()
                    continue
            found[path] = facts.st_mode, facts.st_size, facts.st_ctime_ns
        return found

    def _names(self, paths: list[Path]) -> str:
        named = ", ".join(repr(str(p.relative_to(self._folder))[-100:]) for p in paths[:_NAMED])
        return f"{named} and {len(paths) - _NAMED} more" if len(paths) > _NAMED else named
