"""A relay that runs inside the daemon, and restarts with it until the operator stops it."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from fastapi import APIRouter

from hub.protocol.errors import AnetError
from hub.relay.options import RelayOptions
from node.home import Home
from node.home_files import read_model, write_model

log = logging.getLogger(__name__)


class RelaySide:
    def __init__(self, home: Home) -> None:
        self.on = False
        self._file = home.path / "relay.json"
        self._resources = contextlib.AsyncExitStack()
        self._switching = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._switching:
            await self._restore()
        try:
            yield
        finally:
            await self._shut()

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/relay")
        router.put("")(self.start)
        router.delete("", status_code=204)(self.stop)
        return router

    async def start(self, options: RelayOptions) -> str:
        """Start the relay and return its address. If that fails, restore the earlier one."""
        async with self._switching:
            await self._shut()
            try:
                return await self._open(options)
            except AnetError:
                await self._restore()
                raise

    async def stop(self) -> None:
        async with self._switching:
            self._file.unlink(missing_ok=True)
            await self._shut()

    async def _restore(self) -> None:
        try:
            if self._file.exists():
                await self._open(read_model(self._file, RelayOptions))
        except AnetError as error:
            log.warning("The relay cannot start: %s", error)

    async def _open(self, options: RelayOptions) -> str:
        from hub.relay.relay import Relay

        async with contextlib.AsyncExitStack() as stack:
            relay = await stack.enter_async_context(Relay.open(options))
            write_model(self._file, options.model_copy(update={"port": relay.address.port}))
            self.on, self._resources = True, stack.pop_all()
        return str(relay.address)

    async def _shut(self) -> None:
        self.on = False
        await self._resources.aclose()
