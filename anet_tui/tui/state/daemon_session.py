"""Starts a daemon for the control room, and tracks whether to stop it on quitting."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from anet_tui.client.client import Client
from anet_tui.daemon.launcher import start_daemon, stop_daemon
from anet_tui.daemon.lock import lock_holder
from hub.protocol.errors import AnetError
from node.home import Home

_PATIENCE_SECONDS = 5


class DaemonSession:
    client: Client

    def __init__(self, home: Home) -> None:
        self._home = home
        self._started_pid: int | None = None

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, home: Home) -> AsyncIterator["DaemonSession"]:
        session = cls(home)
        await session.start_daemon()
        async with Client.open(home) as session.client:
            yield session

    async def start_daemon(self) -> None:
        if await asyncio.to_thread(start_daemon, self._home, persistent=False):
            self._started_pid = lock_holder(self._home)

    async def owns_daemon(self) -> bool:
        """Whether the daemon is still the one we started, and nobody has asked it to stay."""
        if self._started_pid is None:
            return False
        try:
            status = await asyncio.wait_for(self.client.daemon.status(), _PATIENCE_SECONDS)
        except (AnetError, TimeoutError):  # A daemon that hangs must not keep anyone from leaving.
            return False
        return status["pid"] == self._started_pid and not status["persistent"]

    async def stop_daemon(self) -> None:
        await asyncio.to_thread(stop_daemon, self._home)
