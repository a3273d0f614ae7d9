"""A node's persistent connection to its hub."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from hub.client.link import HubLink
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Presence
from hub.protocol.tasks.work import NodeRequest
from hub.support.background import worked

HEARTBEAT_SECONDS = 180


class HubConnection:
    def __init__(
        self,
        link: HubLink,
        presence: Callable[[], Presence],
        introduce: Callable[[], Awaitable[None]],
        on_hint: Callable[[], None],
        on_alias: Callable[[str], None],
        on_brake: Callable[[bool], None],
        on_request: Callable[[NodeRequest], Awaitable[None]],
    ) -> None:
        self.tried = asyncio.Event()
        """Set once the first try has succeeded or failed."""
        self.problem: AnetError | None = None
        self._link = link
        self._presence = presence
        self._introduce = introduce
        self._on_hint = on_hint
        self._on_alias = on_alias
        self._on_brake = on_brake
        self._on_request = on_request
        self._reporting = asyncio.Lock()

    async def attend(self) -> None:
        """Connect and handle the hub's signals. Raise when the connection ends."""
        try:
            await self._listen()
        except* AnetError as errors:
            error = errors.exceptions[0]
            assert isinstance(error, AnetError)
            self.problem = error
            raise
        finally:
            self.tried.set()

    async def report(self) -> None:
        async with self._reporting:  # An older report must not land after a newer one.
            await self._link.report(self._presence())

    async def _listen(self) -> None:
        async with asyncio.TaskGroup() as group:
            async with contextlib.aclosing(self._link.signals()) as signals:
                async for signal in signals:
                    if signal.alias:
                        self._on_alias(signal.alias)
                    if signal.paused is not None:
                        self._on_brake(signal.paused)
                    if signal.kind == "connected":
                        await self._connected()
                        group.create_task(self._beat())
                    elif signal.request:
                        group.create_task(self._serve(signal.request))
                    else:
                        self._on_hint()
            raise AnetError(Reason.HUB_UNREACHABLE, "The hub closed the connection; reconnecting.")

    async def _connected(self) -> None:
        await self._introduce()
        await self.report()
        self.problem = None
        worked()
        self.tried.set()
        self._on_hint()  # Whatever was pushed while we were away is in the inbox.

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            await self.report()

    async def _serve(self, request: NodeRequest) -> None:
        with contextlib.suppress(AnetError):  # The asker sees the same outage.
            await self._on_request(request)
