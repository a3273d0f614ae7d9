"""A node's journal file, which is open only while the node is busy.

An open SQLite file takes three descriptors, and a machine may have hundreds of idle nodes.
"""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from hub.sqlite.database import Database
from hub.sqlite.migrations import load_migrations
from hub.sqlite.write_health import WriteHealth
from hub.sqlite.writer import SqliteTransaction
from hub.support import open_files
from hub.support.background import spawn
from node.config.folder import NodeFolder

_MIGRATIONS = load_migrations("node.worker")
IDLE_SECONDS = 5
_TURN_SECONDS = 0.05


class _Places:
    """Limits the number of open journals. Most stay open until idle; the rest close quickly."""

    def __init__(self) -> None:
        count = max(open_files.limit() // 16, 4)
        self.all = asyncio.Semaphore(count)
        self.lasting = asyncio.Semaphore(count * 3 // 4)


@functools.lru_cache(maxsize=4)
def _places(loop: asyncio.AbstractEventLoop) -> _Places:
    return _Places()


class JournalFile:
    def __init__(self, folder: NodeFolder) -> None:
        self.health = WriteHealth()
        self._folder = folder
        self._db: Database | None = None
        self._opened = contextlib.AsyncExitStack()
        self._switching = asyncio.Lock()
        self._closing: asyncio.Task[None] | None = None
        self._used_at = 0.0
        self._left_as: tuple[int, int, int] | None = None
        """The file's marks when it was last closed. While they stay, it needs no new check."""
        self._ended = False

    @contextlib.asynccontextmanager
    async def write(self) -> AsyncIterator[SqliteTransaction]:
        db = self._db or await self._open()
        self._used_at = time.monotonic()
        # Nothing may suspend before this: closing waits only for writers that are in line.
        async with db.write() as tx:
            yield tx

    async def scrub(self) -> None:
        """Erase all traces of deleted rows from the file."""
        while True:
            db = self._db or await self._open()
            async with self._switching:  # So that it is not closed half-way.
                if db is self._db:
                    return await db.scrub()

    async def check(self) -> None:
        """Reopen the file and check it again, creating or migrating it. Raise if it is bad."""
        async with self.set_aside():
            self.health, self._left_as = WriteHealth(), None
        await self._open()

    @contextlib.asynccontextmanager
    async def set_aside(self) -> AsyncIterator[None]:
        """Keep the file closed during the block, as for a rename. Other users wait."""
        async with self._switching:
            if self._closing:
                self._closing.cancel()
            await self._close()
            yield

    async def end(self) -> None:
        async with self.set_aside():
            self._ended = True

    async def _open(self) -> Database:
        async with self._switching:
            if self._ended:
                raise AnetError(Reason.STORAGE_FAILED, "The node is restarting; try again.")
            if self._db:
                return self._db
            places = _places(asyncio.get_running_loop())
            async with contextlib.AsyncExitStack() as stack:
                await stack.enter_async_context(places.all)
                if lasts := not places.lasting.locked():
                    await stack.enter_async_context(places.lasting)
                self._db = await self._connect(stack)
                self._opened = stack.pop_all()
            self._closing = spawn(self._close_in_time(lasts), "Closing an idle journal")
            return self._db

    async def _connect(self, stack: contextlib.AsyncExitStack) -> Database:
        if self.health.damage:
            raise self.health.damage_refusal()
        path = self._folder.journal_file
        marks = _marks(path)
        try:
            if (marks and not marks[0]) or (self._left_as and not marks):
                raise lost_journal(self._folder)
            sound = marks is not None and marks == self._left_as
            return await stack.enter_async_context(
                Database.open(path, _MIGRATIONS, readers=0, health=self.health, checked=sound)
            )
        except AnetError as error:
            if marks is None and (made := _marks(path)) and not made[0]:
                path.unlink()  # Our own, which would be taken for one that was emptied.
            self.health.failed(error)
            raise

    async def _close_in_time(self, lasts: bool) -> None:
        await asyncio.sleep(_TURN_SECONDS)
        while lasts and (left := self._used_at + IDLE_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)
        async with self._switching:
            await self._close()

    async def _close(self) -> None:
        if self._db:
            self._db = None
            await self._opened.aclose()
            self._left_as = _marks(self._folder.journal_file) or (0, 0, 0)


def is_missing(folder: NodeFolder) -> bool:
    """Whether the journal has gone. A node writes its log only once it has a journal."""
    return folder.log_file.exists() and not folder.journal_file.exists()


def lost_journal(folder: NodeFolder) -> AnetError:
    path = folder.journal_file
    state, first = ("empty", "move `journal.db*` away and ") if path.exists() else ("missing", "")
    return AnetError(
        Reason.STORAGE_FAILED,
        f"The journal {path} is {state}; bring back a backup with `anet restore`, or {first}run "
        f"`anet node restart {folder.alias}`, which goes on without its chain and conversations.",
    )


def _marks(path: Path) -> tuple[int, int, int] | None:
    """Return the file's size, inode and modification time, or None if it cannot be read."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_ino, found.st_mtime_ns
