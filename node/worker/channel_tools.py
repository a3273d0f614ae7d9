"""Give a run a channel's tools, when its sender can be answered in no other way."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from hub.protocol.tasks.work import Assignment
from node.config.models import NodeConfig
from node.runtimes.base import Turn
from node.runtimes.catalog import runtime_info

ToolProvider = Callable[[Assignment, NodeConfig, Turn], AbstractAsyncContextManager[Turn]]


class ChannelTools:
    """Holds the provider of channel tools. Runs may wait for it, as nodes start first."""

    def __init__(self) -> None:
        self._provider: asyncio.Future[ToolProvider] = asyncio.Future()

    def open(self, provider: ToolProvider) -> None:
        self._provider.set_result(provider)

    @asynccontextmanager
    async def equip(self, work: Assignment, config: NodeConfig, turn: Turn) -> AsyncIterator[Turn]:
        if not (work.guest and work.guest.needs_tools and runtime_info(config.runtime).has_tools):
            yield turn
            return
        provider = await asyncio.shield(self._provider)
        async with provider(work, config, turn) as equipped:
            yield equipped
