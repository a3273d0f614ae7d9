"""The agent, the shared services and the channel tools that a run uses."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from logging import Logger
from pathlib import Path

from hub.client.link import HubLink
from hub.protocol.tasks.work import Assignment
from node.config.models import NodeConfig
from node.identity.notary import Notary
from node.processes.supervisor import NodeProcesses
from node.profile import PublishedProfile
from node.runtimes.a2a.remote_tasks import RemoteTasks
from node.runtimes.base import Runtime, Turn
from node.runtimes.catalog import runtime_info
from node.worker.journal import Journal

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


@dataclass(frozen=True)
class NodeAgent:
    config: NodeConfig
    runtime: Runtime


@dataclass(frozen=True)
class RunContext:
    """The services shared by all of a node's runs."""

    journal: Journal
    processes: NodeProcesses
    log: Logger
    tools_url: str
    env: dict[str, str]
    """What lets an agent's own `anet` find this home and network."""
    link: HubLink
    notary: Notary
    profile: PublishedProfile
    files_root: Path
    """Holds the files of runs, away from the node's keys."""
    channel_tools: ChannelTools
    remote_tasks: RemoteTasks
