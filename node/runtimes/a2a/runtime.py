"""The `a2a` runtime. It imports the SDK only on the first turn."""

import asyncio
import importlib

from node.config.models import NodeConfig
from node.runtimes.a2a.site import site_of
from node.runtimes.base import Turn


class A2aAgent:
    def __init__(self, config: NodeConfig) -> None:
        self._site = site_of(config)

    async def run(self, turn: Turn) -> str:
        module = await asyncio.to_thread(importlib.import_module, "node.runtimes.a2a.call")
        result: str = await module.call(self._site, turn)
        return result
