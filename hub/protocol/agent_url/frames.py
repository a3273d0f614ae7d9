"""The `agent://` framing (one JSON object per line), and its limits."""

import re
from collections import deque
from enum import IntEnum
from typing import Any, Protocol

from pydantic_core import from_json, to_json

from hub.protocol.limits import MIB

Frame = dict[str, Any]

REQUEST_BYTES = 1 * MIB
STRANGER_BYTES = 128 * 1024
"""Of a line from a client that may do little more than sign in. An encrypted piece fits."""
RELAYED_BYTES = 32 * MIB
"""Of one line from a gateway to a relay. Encrypted lines are far shorter."""
ANSWER_BYTES = 128 * MIB
SILENCE_SECONDS = 300.0
STALL_SECONDS = 60.0
"""How long a peer may leave what it is sent unread."""
HEARTBEAT_SECONDS = 30.0

UNKNOWN_SESSION = "unknown_session"
"""An error's `data.reason`, when the conversation cannot be continued."""

_HTTP_REQUEST = re.compile(rb"[A-Z]+ \S+ HTTP/")


class Code(IntEnum):
    UNPARSABLE = -32700
    REFUSED = -32600
    UNKNOWN = -32601
    BAD_PARAMS = -32602
    FAILED = -32603
    BUSY = -32000
    BAD_PATH = 400
    OUTSIDE = 403
    NO_SUCH_FILE = 404
    TOO_LARGE = 413


class RpcError(Exception):
    def __init__(self, code: Code, message: str, **data: object) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data

    def frame(self, request_id: str | int | None = None) -> Frame:
        error = {"code": int(self.code), "message": self.message}
        return {
            "jsonrpc": "2.0",
            "id": request_id,
            "error": error | {"data": self.data} if self.data else error,
        }


class Broken(Exception):
    """A fatal connection error. Its text completes a sentence, and may be sent to the peer."""


class Wire(Protocol):
    """A two-way stream of frames, over a socket or through a relay, and possibly encrypted."""

    async def receive(self) -> Frame | None:
        """Return the next frame, or None at the end. A bad line raises a non-fatal `RpcError`."""

    async def send(self, frame: Frame) -> None:
        """Send a frame, waiting for a slow peer. Raise `Broken` if the peer stalls."""


def call(method: str, params: Frame, request_id: str | int | None = None) -> Frame:
    frame = {"jsonrpc": "2.0", "method": method, "params": params}
    return frame if request_id is None else frame | {"id": request_id}


def encode(frame: Frame) -> bytes:
    return to_json(frame, inf_nan_mode="null") + b"\n"


def decode(line: bytes) -> Frame:
    try:
        frame = from_json(line, allow_inf_nan=False)
    except ValueError as error:
        if _HTTP_REQUEST.match(line):  # Else any web page could post its requests to loopback.
            raise Broken("this port speaks agent://, not HTTP") from None
        raise RpcError(Code.UNPARSABLE, f"The line is not UTF-8 JSON ({error}).") from None
    if not isinstance(frame, dict):
        raise RpcError(Code.REFUSED, "Send one JSON object to a line; there are no batches.")
    return frame


class LineReader:
    """Splits a byte stream into non-blank lines, and rejects a line longer than `limit`."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._ready: deque[bytes] = deque()
        self._unfinished = bytearray()

    @property
    def held(self) -> int:
        return sum(map(len, self._ready)) + len(self._unfinished)

    def feed(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines and self._unfinished:
            lines[0], self._unfinished = b"".join((self._unfinished, lines[0])), bytearray()
        self._ready.extend(line for line in lines if line and not line.isspace())
        self._unfinished += rest

    def take(self) -> bytes | None:
        line = self._ready.popleft() if self._ready else None
        if len(line or self._unfinished) > self.limit:
            size = f"{self.limit / MIB:g} MiB" if self.limit >= MIB else f"{self.limit // 1024} KiB"
            raise Broken(f"a line is over the limit of {size}")
        return line
