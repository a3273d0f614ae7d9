"""Give a run a channel's tools, when its sender can be answered in no other way."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from hub.protocol.tasks.work import Assignment
from node.config.models import NodeConfig
from node.runtimes.base import Turn
from node.runtimes.catalog import runtime_info

Lender = Callable[[Assignment, NodeConfig, Turn], contextlib.AbstractAsyncContextManager[Turn]]


class Lending:
    """Holds the provider of channel tools. Runs may wait for it, as nodes start first."""

    def __init__(self) -> None:
        self._lender: asyncio.Future[Lender] = asyncio.Future()

    def open(self, lender: Lender) -> None:
        self._lender.set_result(lender)

    @contextlib.asynccontextmanager
    async def equip(self, work: Assignment, config: NodeConfig, turn: Turn) -> AsyncIterator[Turn]:
        if not (work.guest and work.guest.needs_tools and runtime_info(config.runtime).has_tools):
            yield turn
            return
        lender = await asyncio.shield(self._lender)
        async with lender(work, config, turn) as equipped:
            yield equipped
