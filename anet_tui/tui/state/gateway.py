"""The status of this machine's gateway, streamed from the daemon once a pane asks for it."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.widget import Widget
from textual.worker import Worker

from hub.protocol.errors import AnetError

if TYPE_CHECKING:
    from anet_tui.tui.state.network import NetworkState
    from node.gateway.settings import GatewayStatus


class GatewayWatch:
    def __init__(self, owner: Widget, network: "NetworkState", changed: Callable[[], None]) -> None:
        self.status: GatewayStatus | None = None
        self.problem: AnetError | None = None
        self._owner = owner
        self._network = network
        self._changed = changed
        self._following: Worker[None] | None = None

    def follow(self) -> None:
        if self._network.access.daemon and (not self._following or self._following.is_finished):
            self._following = self._owner.run_worker(self._follow)

    def reconnect(self) -> None:
        if self._following:
            self.follow()

    def close(self) -> None:
        if self._following:
            self._following.cancel()

    async def _follow(self) -> None:
        try:
            async with contextlib.aclosing(self._network.client.daemon.gateway.changes()) as pushed:
                async for self.status in pushed:
                    self.problem = None
                    self._changed()
        except AnetError as error:
            self.status, self.problem = None, error
            self._changed()
