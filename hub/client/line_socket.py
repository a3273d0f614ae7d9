"""Lines of JSON over TCP or TLS, with a bound on what either direction holds."""

import asyncio
import contextlib
import errno
import os
import ssl
from collections.abc import Awaitable, Callable

from hub.client.tls import client_context
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.frames import Broken, Frame, Lines, decode, encode
from hub.protocol.errors import AnetError, Reason

_READ_BYTES = 256 * 1024
_CONNECT_SECONDS = 10
_LINGER_SECONDS = 10


class LineSocket:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, limit: int
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._written = 0
        self.lines = Lines(limit)

    @classmethod
    async def dial(cls, host: str, port: int, tls: bool, limit: int) -> "LineSocket":
        context = client_context(None) if tls else None
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                return cls(*await asyncio.open_connection(host, port, ssl=context), limit)
        except ssl.SSLCertVerificationError as error:
            raise AnetError(
                Reason.CERTIFICATE_MISMATCH,
                f"The certificate of {host} is not trusted ({error.verify_message}); if it is a "
                "private one, name its file in SSL_CERT_FILE.",
            ) from None
        except OSError as error:
            raise AnetError(
                Reason.NODE_UNREACHABLE,
                f"Nothing answers{' with TLS' * tls} at {host}, port {port} ({_cause(error)}); "
                "check the address, and that it runs.",
            ) from None

    @property
    def peer(self) -> str:
        return str((self._writer.get_extra_info("peername") or ["unknown"])[0])

    @property
    def unsent(self) -> int:
        return 0 if self._writer.is_closing() else self._writer.transport.get_write_buffer_size()

    async def read_line(self) -> bytes | None:
        while (line := self.lines.take()) is None:
            try:
                data = await self._reader.read(_READ_BYTES)
            except OSError:
                return None
            if not data:
                return None
            self.lines.feed(data)
        return line

    async def receive(self) -> Frame | None:
        line = await self.read_line()
        return None if line is None else decode(line)

    def write(self, line: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(line)
            self._written += len(line)

    async def send(self, frame: Frame) -> None:
        self.write(encode(frame))
        await self.drain()

    async def drain(self) -> None:
        """A peer may be as slow as it likes, but has to keep reading."""
        while True:
            sent = self._written - self.unsent
            try:
                async with asyncio.timeout(frames.STALL_SECONDS):
                    return await self._writer.drain()
            except TimeoutError:
                if self._written - self.unsent <= sent:
                    self.abort()
                    raise Broken(f"nothing was read for {frames.STALL_SECONDS:g} s") from None
            except OSError:
                raise Broken("the connection was lost") from None

    def close(self, last_words: Frame | None = None) -> None:
        if last_words:
            self.write(encode(last_words))
        if self.unsent:
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.abort)
        self._writer.close()

    def abort(self) -> None:
        self._writer.transport.abort()


class Listener:
    """A server that ends its connections as it closes."""

    def __init__(self, serve: Callable[[LineSocket], Awaitable[None]]) -> None:
        self._serve = serve
        self._connections: dict[asyncio.Task[None], LineSocket] = {}

    async def open(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> int:
        """Returns the port, which 0 leaves to the system."""
        try:
            self._server = await asyncio.start_server(
                self._accept, host, port, ssl=tls, backlog=1024
            )
        except (OSError, ValueError) as error:
            taken = getattr(error, "errno", None) == errno.EADDRINUSE
            raise AnetError(
                Reason.PORT_TAKEN if taken else Reason.BAD_CONFIG,
                f"Listening on {host}, port {port}, failed ({_cause(error)}); "
                "choose another with --port or --host.",
            ) from None
        return int(self._server.sockets[0].getsockname()[1])

    async def close(self) -> None:
        self._server.close()
        for task, socket in self._connections.items():
            task.cancel()
            socket.close()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        socket = LineSocket(reader, writer, frames.REQUEST_BYTES)
        task = asyncio.create_task(self._attend(socket))
        self._connections[task] = socket
        task.add_done_callback(self._connections.pop)

    async def _attend(self, socket: LineSocket) -> None:
        with contextlib.closing(socket):
            await self._serve(socket)


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        plain = error.reason == "WRONG_VERSION_NUMBER"
        return "it speaks no TLS, so its address needs `tcp`" if plain else str(error.reason)
    number = getattr(error, "errno", None) or 0
    return os.strerror(number) if number > 0 else str(error) or type(error).__name__
