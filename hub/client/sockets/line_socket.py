"""JSON lines over TCP or TLS, with limited buffers in both directions."""

import asyncio
import contextlib
import os
import ssl

from hub.client.tls import client_context
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.frames import Broken, Frame, LineReader, decode, encode
from hub.protocol.errors import AnetError, Reason

LINGER_SECONDS = 10

_READ_BYTES = 256 * 1024
_CONNECT_SECONDS = 10


class LineSocket:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, limit: int
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._written = self._read = self._left_unsent = 0
        self._last_line_bytes = 0
        """The size of the last line, which its reader may hold until it asks for the next."""
        self.lines = LineReader(limit)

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
                f"Nothing answers{' with TLS' * tls} at {host}, port {port} ({cause_of(error)}); "
                "check the address, and that it runs.",
            ) from None

    @property
    def peer(self) -> str:
        return str((self._writer.get_extra_info("peername") or ["unknown"])[0])

    @property
    def unsent(self) -> int:
        return 0 if self._writer.is_closing() else self._writer.transport.get_write_buffer_size()

    async def read_line(self) -> bytes | None:
        self._last_line_bytes = 0
        while (line := self.lines.take()) is None:
            try:
                data = await self._reader.read(min(_READ_BYTES, self.lines.limit // 4))
            except OSError:
                return None
            if not data:
                return None
            self._read += len(data)
            self.lines.feed(data)
        self._last_line_bytes = len(line)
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
        """Wait for the peer to read. A slow peer is fine, but one that stalls raises `Broken`."""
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

    def close(self, last_frame: Frame | None = None, linger: float = LINGER_SECONDS) -> None:
        """Close the socket, allowing `linger` seconds to send the remaining data."""
        if last_frame:
            self.write(encode(last_frame))
        if not self._writer.is_closing():  # asyncio's TLS transport cannot take a second close.
            self._left_unsent = self.unsent
            self._writer.close()
        asyncio.get_running_loop().call_later(linger, _abort, self._writer.transport)

    def abort(self) -> None:
        _abort(self._writer.transport)


def _abort(transport: asyncio.WriteTransport) -> None:
    with contextlib.suppress(AttributeError):  # asyncio's, once it has flushed and closed.
        transport.abort()


def cause_of(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        plain = error.reason == "WRONG_VERSION_NUMBER"
        return "it speaks no TLS, so its address needs `tcp`" if plain else str(error.reason)
    number = getattr(error, "errno", None) or 0
    return os.strerror(number) if number > 0 else str(error) or type(error).__name__
