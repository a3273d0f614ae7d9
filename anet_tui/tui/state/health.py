"""Polls for problems that keep the hub or the daemon from working. No event reports them."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from anet_tui.tui.input.advice import refusal_text
from hub.protocol.errors import AnetError

if TYPE_CHECKING:
    from anet_tui.tui.state.network import NetworkState

FIRST_SECONDS = 1
LOOK_SECONDS = 10


class HealthWatch:
    def __init__(self, network: "NetworkState", changed: Callable[[], None]) -> None:
        self.problems: list[str] = []
        self._network = network
        self._changed = changed

    async def follow(self) -> None:
        await asyncio.sleep(FIRST_SECONDS)  # The first screen loads first.
        while True:
            found = []
            with contextlib.suppress(AnetError):  # The banner tells of a lost connection anyway.
                found = await self._ask()
            if found != self.problems:
                self.problems = found
                self._changed()
            await asyncio.sleep(LOOK_SECONDS)

    async def _ask(self) -> list[str]:
        client = self._network.client
        if self._network.access.daemon:
            with contextlib.suppress(AnetError):  # A joined hub works on without this daemon.
                status = await client.daemon.status()
                return [problem["message"] for problem in status.get("problems", [])]
        problem = await client.hub.problem()
        return [refusal_text(problem)] if problem else []
