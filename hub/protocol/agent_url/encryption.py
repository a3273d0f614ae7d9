"""End-to-end encryption with the Noise NX handshake, in which only the gateway proves its key."""

import asyncio
import base64
import contextlib
import hashlib
from collections.abc import Iterator

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from noise.connection import Keypair, NoiseConnection
from noise.exceptions import NoiseInvalidMessage, NoiseValueError

from hub.protocol.agent_url.frames import (
    Broken,
    Frame,
    LineReader,
    RpcError,
    Wire,
    call,
    decode,
    encode,
)

HELLO = "e2ee_hello"
SEALED = "e2ee_frame"
CONVERSATION = "anet agent:// 1"

_PROTOCOL = b"Noise_NX_25519_ChaChaPoly_SHA256"
_PIECE_BYTES = 65_535 - 16  # Noise's longest message, less its tag.


def registration(domain: str) -> str:
    """Return the prologue that makes a handshake valid only for registering at this relay."""
    return f"anet relay registration 1 {domain}"


def key_id_of(private_key: bytes) -> str:
    return _key_id(X25519PrivateKey.from_private_bytes(private_key).public_key().public_bytes_raw())


def _key_id(public_key: bytes) -> str:
    return "an" + base64.b32encode(hashlib.sha256(public_key).digest()).decode().lower()[:26]


class Greeting:
    """The initiator of a handshake: a client, or a relay that checks a gateway's key."""

    def __init__(self, purpose: str) -> None:
        self.noise = _begin(purpose, None)
        self._state = self.noise.noise_protocol.handshake_state  # The library drops it when done.
        self.hello = _text(self.noise.write_message())

    def finish(self, reply: object) -> str:
        """Verify the handshake reply, and return the id of the other side's key."""
        with _checked("the handshake does not verify"):
            self.noise.read_message(_data(reply))
        return _key_id(self._state.rs.public_bytes)


def answer(purpose: str, private_key: bytes, hello: object) -> tuple[NoiseConnection, str]:
    noise = _begin(purpose, private_key)
    with _checked("the handshake does not verify"):
        noise.read_message(_data(hello))
        return noise, _text(noise.write_message())


class SealedWire:
    """A `Wire` that sends frames in encrypted pieces. Counter nonces enforce their order."""

    def __init__(self, inner: Wire, noise: NoiseConnection, limit: int) -> None:
        self._inner = inner
        self._noise = noise
        self.lines = LineReader(limit)
        self._sending = asyncio.Lock()

    async def receive(self) -> Frame | None:
        while (line := self.lines.take()) is None:
            with _checked("an encrypted frame was changed, repeated or out of order"):
                frame = await self._inner.receive()
                if frame is None:
                    return None
                self.lines.feed(self._noise.decrypt(_data(frame["params"]["data"])))
        return decode(line)

    async def send(self, frame: Frame) -> None:
        line = encode(frame)
        async with self._sending:
            for start in range(0, len(line), _PIECE_BYTES):
                piece = self._noise.encrypt(line[start : start + _PIECE_BYTES])
                await self._inner.send(call(SEALED, {"data": _text(piece)}))


def _begin(purpose: str, private_key: bytes | None) -> NoiseConnection:
    noise = NoiseConnection.from_name(_PROTOCOL)
    noise.set_prologue(purpose.encode())
    if private_key is None:
        noise.set_as_initiator()
    else:
        noise.set_as_responder()
        noise.set_keypair_from_private_bytes(Keypair.STATIC, private_key)
    noise.start_handshake()
    return noise


@contextlib.contextmanager
def _checked(problem: str) -> Iterator[None]:
    try:
        yield
    except (InvalidTag, NoiseInvalidMessage, NoiseValueError, RpcError):
        raise Broken(problem) from None
    except (LookupError, TypeError, ValueError):
        raise Broken(problem) from None


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _data(text: object) -> bytes:
    if not isinstance(text, str):
        raise TypeError
    return base64.b64decode(text, validate=True)
