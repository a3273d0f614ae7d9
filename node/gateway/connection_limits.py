"""Connection limits. Before sign-in, a client has little time, short lines and can be evicted."""

from collections import Counter
from collections.abc import Callable

from hub.client.sockets.slots import Slot, Slots
from hub.protocol.agent_url.frames import Code, RpcError

CONNECTIONS = 100
"""For each token and for the device. Strangers with a prompt open share as many."""


class Seats(Counter[str]):
    """The number of open connections for each account."""


class ConnectionLimits:
    def __init__(
        self,
        slot: Slot,
        lobby: Slots,
        seats: Seats,
        set_limit: Callable[[int], None],
        on_seated: Callable[[], None] = lambda: None,
    ) -> None:
        self.slot = slot
        self.set_limit = set_limit
        """Of a line, on the connection itself."""
        self._lobby = lobby
        self._seats = seats
        self._on_seated = on_seated
        self._account: str | None = None

    def seat(self, account: str) -> None:
        """Move the connection from the unauthenticated pool to `account`'s quota."""
        if account == self._account:
            return
        if self._seats[account] >= CONNECTIONS:
            raise RpcError(
                Code.BUSY,
                f"The gateway takes up to {CONNECTIONS} connections for one token, and as many "
                "with none; try again later.",
            )
        self.leave()
        self._account = account
        self._seats[account] += 1
        self.slot.release()
        self._on_seated()

    def stand(self) -> None:
        """Return an idle anonymous connection to the pool, where a new one may evict it."""
        self.leave()
        self.slot.take(self._lobby, timed=False)

    def leave(self) -> None:
        if self._account is not None:
            self._seats[self._account] -= 1
            self._account = None
