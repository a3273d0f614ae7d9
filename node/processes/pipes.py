"""Our ends of a child's pipes.

The event loops' own subprocess support will not do. asyncio's waits for every holder of a pipe,
not just the child, and uvloop's gives the child sockets, on which `/dev/stdin` cannot be opened.
"""

import asyncio
import os
from collections.abc import Callable
from typing import IO

_LARGEST_PIPE = 1024 * 1024


class PipeWriter:
    """A non-blocking pipe writer. It drops data once the child closes the pipe."""

    def __init__(self, pipe: IO[bytes]) -> None:
        os.set_blocking(pipe.fileno(), False)
        self._pipe = pipe
        self._loop = asyncio.get_running_loop()
        self._unsent = bytearray()
        self._finishing = False

    def write(self, data: bytes) -> None:
        if not self._pipe.closed:
            self._unsent += data
            self._flush()

    def finish(self) -> None:
        """Close once all is sent."""
        self._finishing = True
        self.write(b"")

    def close(self) -> None:
        if not self._pipe.closed:
            self._loop.remove_writer(self._pipe.fileno())
            self._pipe.close()

    def _flush(self) -> None:
        descriptor = self._pipe.fileno()
        try:
            while self._unsent:
                del self._unsent[: os.write(descriptor, self._unsent)]
        except BlockingIOError:
            self._loop.add_writer(descriptor, self._flush)
        except BrokenPipeError:
            self.close()
        else:
            self._loop.remove_writer(descriptor)
            if self._finishing:
                self.close()


class PipeReader:
    """A pipe reader with no buffer, so a child that writes too fast blocks."""

    def __init__(self, pipe: IO[bytes]) -> None:
        os.set_blocking(pipe.fileno(), False)
        self._pipe = pipe
        self._loop = asyncio.get_running_loop()
        self._ready = asyncio.Event()
        self._abandoned = False
        self.at_end = False
        """Whether every process that held the other end has let go."""

    async def read(self) -> bytes:
        """Return the next chunk, or empty bytes at the end of the stream."""
        while not self._pipe.closed:
            if not self._abandoned:
                await self._readable()
            if data := self._take():
                return data
        return b""

    def abandon(self) -> None:
        """Make the stream end after what is in the pipe now."""
        self._abandoned = True
        self._ready.set()

    async def forward(self, receive: Callable[[bytes], None]) -> None:
        while data := await self.read():
            receive(data)

    def close(self) -> None:
        if not self._pipe.closed:
            self._loop.remove_reader(self._pipe.fileno())
            self._pipe.close()
            self._ready.set()

    async def _readable(self) -> None:
        self._ready.clear()
        self._loop.add_reader(self._pipe.fileno(), self._ready.set)
        try:
            await self._ready.wait()
        finally:
            if not self._pipe.closed:
                self._loop.remove_reader(self._pipe.fileno())

    def _take(self) -> bytes:
        if self._pipe.closed:
            return b""
        try:
            data = os.read(self._pipe.fileno(), _LARGEST_PIPE)
            self.at_end = not data
        except BlockingIOError:
            data = b""
        if self.at_end or self._abandoned:
            self.close()
        return data
