"""A node's persistent connection to its hub."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from hub.client.link import HubLink
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Presence
from hub.protocol.tasks.work import NodeRequest
from hub.support.background import worked

HEARTBEAT_SECONDS = 180


@dataclass(eq=False, repr=False)
class HubConnection:
    _link: HubLink
    _presence: Callable[[], Presence]
    _introduce: Callable[[], Awaitable[None]]
    _on_hint: Callable[[], None]
    _on_alias: Callable[[str], None]
    _on_paused: Callable[[bool], None]
    _on_request: Callable[[NodeRequest], Awaitable[None]]
    problem: AnetError | None = None
    tried: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the first try has succeeded or failed."""
    _reporting: asyncio.Lock = field(default_factory=asyncio.Lock)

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
                        self._on_paused(signal.paused)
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
