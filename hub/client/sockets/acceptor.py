"""Accept connections so that each is counted and timed from the start.

asyncio's own server shows a connection only after its TLS handshake, which a peer need not finish.
"""

import asyncio
import contextlib
import errno
import socket
import ssl
from collections.abc import Callable
from functools import partial

from hub.client.sockets.slots import Slot, Slots
from hub.protocol.errors import AnetError, Reason
from hub.support.background import Background, worked
from hub.support.backoff import Backoff

_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Acceptor:
    """Accepts connections into `lobby`. Each protocol then owns its slot, and must close it."""

    def __init__(
        self,
        lobby: Slots,
        protocol: Callable[[Slot], asyncio.BaseProtocol],
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._lobby = lobby
        self._protocol = protocol
        self._tls = tls
        self._listeners: list[socket.socket] = []
        self._accepting = Background()
        self._connecting = Background()
        self._handshakes: set[socket.socket] = set()

    def listen(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        self._listeners.append(listener)
        what = f"Accepting connections on port {listener.getsockname()[1]}"
        self._accepting.keep(partial(self._accept_forever, listener), what, Backoff(0.05, 1))

    async def close(self) -> None:
        """Stop listening. Connections that have reached their protocol stay open."""
        await self._accepting.close()
        for listener in self._listeners:
            listener.close()
        for connection in self._handshakes:
            _hang_up(connection)
        await self._connecting.close()

    async def _accept_forever(self, listener: socket.socket) -> None:
        while True:
            try:
                connection, address = listener.accept()
            except BlockingIOError:
                await _readable(listener)
                continue
            except OSError as error:
                if error.errno in _EXHAUSTED:
                    await self._make_room(listener, error)
                elif error.errno not in (errno.ECONNABORTED, errno.EPROTO):
                    raise
                continue
            worked()
            slot = Slot(address[0], partial(_hang_up, connection))
            slot.take(self._lobby)
            self._handshakes.add(connection)
            self._connecting.start(self._connect(connection, slot), "Opening a connection")
            # One in each turn of the loop, so that a burst is read as fast as it is accepted.
            await asyncio.sleep(0)

    async def _make_room(self, listener: socket.socket, error: OSError) -> None:
        """Free a file descriptor by closing a connection that is still waiting to sign in."""
        if not self._lobby:
            raise AnetError(
                Reason.BUSY, f"{error.strerror}; raise the limit that `ulimit -n` shows."
            )
        await _readable(listener)  # accept() fails even if nobody waits.
        if self._lobby:
            self._lobby.evict_one()
        await asyncio.sleep(0.01)

    async def _connect(self, connection: socket.socket, slot: Slot) -> None:
        try:
            with contextlib.suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().connect_accepted_socket(
                partial(self._protocol, slot), connection, ssl=self._tls
            )
        except OSError:
            slot.close()
        except BaseException:
            slot.close()
            raise
        finally:
            self._handshakes.discard(connection)


def _hang_up(connection: socket.socket, why: str = "") -> None:
    """Shut down a socket, so that the transport that owns it reads EOF and closes it."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


async def _readable(listener: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    descriptor = listener.fileno()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
