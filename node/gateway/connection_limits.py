"""Connection limits. Before sign-in, a client has little time, short lines and can be evicted."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from hub.client.sockets.slots import Slot, Slots
from hub.protocol.agent_url.frames import Code, RpcError

CONNECTIONS = 100
"""For each token and for the device. Anonymous callers with a prompt open share as many."""


@dataclass(eq=False, repr=False)
class ConnectionLimits:
    slot: Slot
    _lobby: Slots
    _open: Counter[str]
    """The number of open connections for each account."""
    set_limit: Callable[[int], None]
    """Of a line, on the connection itself."""
    _on_counted: Callable[[], None] = lambda: None
    _account: str | None = None

    def join_quota(self, account: str) -> None:
        """Move the connection from the unauthenticated pool to `account`'s quota."""
        if account == self._account:
            return
        if self._open[account] >= CONNECTIONS:
            raise RpcError(
                Code.BUSY,
                f"The gateway takes up to {CONNECTIONS} connections for one token, and as many "
                "with none; try again later.",
            )
        self.leave_quota()
        self._account = account
        self._open[account] += 1
        self.slot.release()
        self._on_counted()

    def return_to_pool(self) -> None:
        """Return an idle anonymous connection to the pool, where a new one may evict it."""
        self.leave_quota()
        self.slot.take(self._lobby, timed=False)

    def leave_quota(self) -> None:
        if self._account is not None:
            self._open[self._account] -= 1
            self._account = None
