"""A server for line sockets that limits unauthenticated connections and total buffered data."""

import asyncio
import contextlib
import errno
import socket
import ssl
from collections import Counter
from collections.abc import Awaitable, Callable

from hub.client.sockets.acceptor import Acceptor
from hub.client.sockets.line_socket import LINGER_SECONDS, LineSocket, cause_of
from hub.client.sockets.slots import Slot, Slots
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.frames import Frame
from hub.protocol.errors import AnetError, Reason
from hub.support.background import spawn

_BACKLOG = 1024
_LAST_FRAME_SECONDS = 0.1


class _Reader(asyncio.StreamReader):
    def __init__(self, on_data: Callable[[int], None]) -> None:
        super().__init__()
        self.received = 0
        self._on_data = on_data

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        super().feed_data(data)
        self.received += len(data)
        self._on_data(len(data))


class Accepted(LineSocket):
    """An accepted connection. It stays in the lobby until its handler moves or releases `slot`."""

    task: asyncio.Task[None]

    def __init__(self, reader: _Reader, writer: asyncio.StreamWriter, slot: Slot) -> None:
        super().__init__(reader, writer, frames.REQUEST_BYTES)
        self.slot = slot
        self._counter = reader

    @property
    def held(self) -> int:
        """The number of bytes buffered for this connection."""
        unread = self._counter.received - self._read
        return unread + self.lines.held + self._last_line_bytes + (self.unsent or self._left_unsent)

    def cut(self, last_frame: Frame | None = None) -> None:
        """Close the connection and cancel its handler, without waiting for the peer."""
        self.close(last_frame, _LAST_FRAME_SECONDS)
        self.task.cancel()

    async def wait_closed(self) -> None:
        with contextlib.suppress(OSError):
            await self._writer.wait_closed()


class Listener:
    """A server that closes its connections when it closes."""

    def __init__(
        self,
        serve: Callable[[Accepted], Awaitable[None]],
        lobby: Slots | None = None,
        budget: int | None = None,
    ) -> None:
        """`budget` limits the bytes that all connections together may buffer."""
        self.lobby = Slots.lobby() if lobby is None else lobby
        self._serve = serve
        self._budget = budget
        self._since_count = 0
        self._connections: set[Accepted] = set()

    async def open(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> int:
        """Start listening, and return the port. With port 0, the system chooses one."""
        try:
            listeners = await _bind(host, port)
        except (OSError, ValueError) as error:
            taken = getattr(error, "errno", None) == errno.EADDRINUSE
            raise AnetError(
                Reason.PORT_TAKEN if taken else Reason.BAD_CONFIG,
                f"Listening on {host}, port {port}, failed ({cause_of(error)}); "
                "choose another with --port or --host.",
            ) from None
        self._acceptor = Acceptor(self.lobby, self._protocol, tls)
        for listener in listeners:
            self._acceptor.listen(listener)
        return int(listeners[0].getsockname()[1])

    async def close(self) -> None:
        await self._acceptor.close()
        for connection in self._connections:
            connection.task.cancel()
            connection.close()
        await asyncio.gather(*(each.task for each in self._connections), return_exceptions=True)

    def _protocol(self, slot: Slot) -> asyncio.StreamReaderProtocol:
        reader = _Reader(self._arrived)

        def connected(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if slot.drop is None:  # Evicted as its handshake ended.
                return writer.transport.abort()
            connection = Accepted(reader, writer, slot)
            connection.task = spawn(self._attend(connection), "Serving an agent:// connection")
            connection.task.add_done_callback(lambda _: self._forget(connection))
            slot.drop = lambda why: connection.cut()
            return self._connections.add(connection)

        return asyncio.StreamReaderProtocol(reader, connected)

    async def _attend(self, connection: Accepted) -> None:
        await self._serve(connection)
        if connection.slot.drop is None:
            return
        # A peer that does not take its last lines still holds a descriptor, so it counts.
        connection.close()
        connection.slot.drop = lambda why: connection.cut()
        connection.slot.take(self.lobby, timed=False)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                await connection.wait_closed()

    def _forget(self, connection: Accepted) -> None:
        self._connections.remove(connection)
        connection.slot.close()
        connection.close(linger=_LAST_FRAME_SECONDS)
        del connection.task  # A cancelled task refers back to its frames.

    def _arrived(self, size: int) -> None:
        """Count received bytes, and check the budget only now and then, as that is slow."""
        self._since_count += size
        if self._budget and self._since_count > self._budget // 16:
            self._since_count = 0
            self._shed(self._budget)

    def _shed(self, budget: int) -> None:
        """Close connections until within budget: unauthenticated first, then largest source."""
        held = {each: each.held for each in self._connections if each.slot.drop}
        total, by_source = sum(held.values()), Counter[str]()
        if total <= budget:
            return
        for each, size in held.items():
            by_source[each.slot.source] += size

        def rank(each: Accepted) -> tuple[bool, bool, int, int]:
            large = held[each] >= budget // len(held)  # Some always is, while the sum is over.
            return large, each.slot.held_in is self.lobby, by_source[each.slot.source], held[each]

        for each in sorted(held, key=rank, reverse=True):
            each.slot.evict("too much data is waiting here")
            if (total := total - held[each]) <= budget:
                return


async def _bind(host: str, port: int) -> list[socket.socket]:
    """Listen on every local address of `host`, all on the same port."""
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    listeners: list[socket.socket] = []
    with contextlib.ExitStack() as opened:
        for family, address in dict.fromkeys((each[0], each[4]) for each in found):
            try:
                at = (address[0], port, *address[2:])
                listener = socket.create_server(at, family=family, backlog=_BACKLOG)
            except OSError as error:
                if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    raise
                continue
            listeners.append(opened.enter_context(listener))
            port = listener.getsockname()[1]
        if not listeners:
            raise OSError(errno.EADDRNOTAVAIL, "")
        opened.pop_all()
    return listeners
