"""Suspend and resume a run's processes."""

import asyncio
import time

import psutil

from node.processes.agent import AgentProcess
from node.processes.threads import despite_cancellation
from node.processes.tree import freeze_tree, thaw_tree


class Freezer:
    def __init__(self) -> None:
        self.agents: dict[AgentProcess, str] = {}
        """The run's programs, each with its mark."""
        self._thawed = asyncio.Event()
        self._thawed.set()
        self._stopped: set[psutil.Process] = set()
        self._changing = asyncio.Lock()
        self._frozen_at: float | None = None
        self._seconds = 0.0

    @property
    def frozen(self) -> bool:
        return self._frozen_at is not None

    @property
    def seconds(self) -> float:
        """The total time spent frozen."""
        return self._seconds + (time.monotonic() - self._frozen_at if self._frozen_at else 0)

    async def hold_back(self) -> None:
        """Wait until a process may start. The run counts as frozen meanwhile."""
        while not self._thawed.is_set():
            self._frozen_at = self._frozen_at or time.monotonic()
            await self._thawed.wait()

    async def freeze(self) -> bool:
        """Stop every process, and hold back new ones. Return False if one cannot be stopped."""
        async with self._changing:
            self._thawed.clear()
            trees = [(mark, agent.session) for agent, mark in self.agents.items()]
            whole = True

            def stop_all() -> None:
                nonlocal whole
                for mark, session in trees:
                    whole &= freeze_tree(mark, [session], self._stopped)

            if trees:
                self._frozen_at = self._frozen_at or time.monotonic()
                await despite_cancellation(stop_all)
            return whole

    async def thaw(self) -> None:
        async with self._changing:
            thaw_tree(self._stopped)
            self._stopped.clear()
            self._seconds, self._frozen_at = self.seconds, None
            self._thawed.set()
