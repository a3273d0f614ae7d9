"""A client for a remote anet or aginx gateway."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Callable, Iterator

from pydantic import ValidationError

from hub.client.sockets.line_socket import LineSocket
from hub.protocol import limits
from hub.protocol.agent_url import encryption, frames
from hub.protocol.agent_url.address import KEY_CLAIM, KEY_ID, AgentAddress
from hub.protocol.agent_url.frames import Broken, Code, Frame, RpcError, Wire, call, encode
from hub.protocol.base import M
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.trails import Trail, loop_error
from node.gateway.client.replies import (
    Agents,
    Bound,
    Initialized,
    Listed,
    PromptChunk,
    PromptReply,
    RpcRefusal,
)
from node.local_address import is_loopback

_PATIENCE_SECONDS = 4 * frames.HEARTBEAT_SECONDS
_REASONS = {
    Code.REFUSED: Reason.PERMISSION_DENIED,
    Code.UNKNOWN: Reason.NOT_FOUND,
    Code.BAD_PARAMS: Reason.INVALID_INPUT,
    Code.BUSY: Reason.BUSY,
}


class SessionGone(AnetError):
    """The gateway does not have that conversation, or not for this caller."""


class _RelayAware:
    """A socket wrapper that handles the relay's own ping, error and close frames."""

    def __init__(self, socket: LineSocket) -> None:
        self._socket = socket
        self.send = socket.send

    async def receive(self) -> Frame | None:
        # Timed here, piece by piece: on a slow line a whole answer may take far longer.
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while (frame := await self._socket.receive()) and frame.get("type") in ("ping", "pong"):
                pass
        if frame and frame.get("type") == "error":
            raise Broken(f"the relay says that {str(frame.get('message'))[:500]}")
        return None if frame and frame.get("type") == "close" else frame


def _issuer(token: str) -> object:
    """Return the gateway key id in an anet token, which pins an address that has none."""
    import jwt

    with contextlib.suppress(jwt.InvalidTokenError, ValueError):
        key_id = jwt.decode(token, options={"verify_signature": False}).get(KEY_CLAIM)
        return key_id if KEY_ID.fullmatch(str(key_id)) else None
    return None


class Remote:
    def __init__(self, address: AgentAddress, wire: Wire) -> None:
        self.key_id: str | None = None
        """Of the key that it has proved. Without one, the connection is not encrypted."""
        self.session_id: str | None = None
        """The last that it has named, which a prompt that fails or is cut short has too."""
        self._address = address
        self._wire = wire
        self._ids = itertools.count(1)
        self._line_limit: int | None = None

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, address: AgentAddress, pinned: str | None, relay_secret: str | None
    ) -> AsyncIterator["Remote"]:
        relay = address.relay
        host, tls = (relay.host, relay.tls) if relay else (address.host, False)
        socket = await LineSocket.dial(host, address.port, tls, frames.ANSWER_BYTES)
        with contextlib.closing(socket):
            remote = cls(address, _RelayAware(socket))
            with remote._explained():
                if relay:
                    connect = {"type": "connect", "target": address.host, "token": relay_secret}
                    await socket.send(connect)
                    await remote._receive()
                if pinned or not relay:  # At a relay, an id that is no key's is an aginx node's.
                    await remote._encrypt(pinned)
            if not (remote.key_id or tls or address.plain or is_loopback(host)):
                raise AnetError(
                    Reason.UNVERIFIED,
                    f"{address.gateway} cannot encrypt, so nothing was sent; on a network that you "
                    "trust, write its address with agent+tcp:// in place of agent://.",
                )
            yield remote

    async def initialize(self, token: str | None) -> bool:
        if token and _issuer(token) not in (None, self.key_id):
            raise AnetError(
                Reason.UNVERIFIED,
                f"Whoever answers at {self._address.gateway} is not the gateway that issued the "
                "token, so it was not sent; check the address, or ask its owner for a token.",
            )
        params = {"protocolVersion": 1, "clientInfo": {"name": "anet"}}
        proof = {"_meta": {"authToken": token}} if token else {}
        welcome = await self._call("initialize", params | proof, Initialized)
        self._line_limit = None if welcome.authenticated else welcome.max_line_bytes
        return welcome.authenticated

    async def sign_in(self, token: str | None) -> None:
        if not await self.initialize(token) and token:
            raise AnetError(
                Reason.UNAUTHORIZED,
                f"{self._address.gateway} does not accept the token, which may be revoked or "
                "expired; ask its owner for a new one.",
            )

    async def bind(self, code: str, name: str) -> str:
        code = code.strip()  # A pasted space would count as a wrong guess.
        params = {"pairCode": code, "deviceName": name, "pair_code": code, "device_name": name}
        bound = await self._call("bindDevice", params, Bound)
        self._line_limit = None
        return bound.token

    async def agents(self) -> list[Listed]:
        return (await self._call("listAgents", {}, Agents)).agents

    async def prompt(
        self,
        message: str,
        on_text: Callable[[str], None],
        on_held: Callable[[], None],
        session: str | None = None,
        cwd: str | None = None,
        trail: Trail | None = None,
    ) -> PromptReply:
        """Send a prompt. All text goes to `on_text`, and the reply's `response` is set."""
        streamed: list[str] = []
        room = frames.ANSWER_BYTES

        def take(chunk: PromptChunk) -> None:
            nonlocal room
            if (room := room - len(chunk.text)) < 0:
                raise Broken(f"its answer is over {frames.ANSWER_BYTES // limits.MIB} MiB")
            self.session_id = chunk.session_id or self.session_id
            if chunk.status == "held":
                on_held()
            if chunk.text:
                streamed.append(chunk.text)
                on_text(chunk.text)

        agent = self._address.agent or await self._only_agent()
        params: Frame = {"agent": agent, "message": message, "sessionId": session, "cwd": cwd}
        params["cwdRequired"] = True if cwd else None
        given = {name: value for name, value in params.items() if value is not None}
        meta = {"_meta": trail.metadata} if trail else {}
        answer = await self._call("prompt", given | meta, PromptReply, take)
        self.session_id = answer.session_id or self.session_id
        if answer.stop_reason == "cancelled":
            raise AnetError(Reason.CANCELED, "The agent's owner canceled the task; ask them why.")
        if answer.response is None:
            return answer.model_copy(update={"response": "".join(streamed)})
        if answer.response and not streamed:
            on_text(answer.response)
        return answer

    async def _only_agent(self) -> str:
        names = [agent.id for agent in await self.agents()]
        if len(names) != 1:
            raise AnetError(
                Reason.INVALID_INPUT,
                "The address names no agent; add one after a slash. "
                f"It has: {', '.join(names[:50]) or 'none for you'}.",
            )
        return names[0]

    async def _encrypt(self, pinned: str | None) -> None:
        greeting = encryption.Greeting(encryption.CONVERSATION)
        await self._wire.send(call(encryption.HELLO, {"noise": greeting.hello}, 0))
        reply = await self._receive()
        if "error" in reply and RpcRefusal.model_validate(reply["error"]).code == Code.BUSY:
            raise self._refusal(reply)
        if isinstance(result := reply.get("result"), dict):
            with contextlib.suppress(Broken):
                self.key_id = greeting.finish(result.get("noise"))
        if pinned and self.key_id != pinned:
            raise AnetError(
                Reason.UNVERIFIED,
                f"Whoever answers at {self._address.gateway} does not have the key that is pinned "
                "for it, so nothing was sent; ask its owner for the address again.",
            )
        if self.key_id:
            self._wire = encryption.SealedWire(self._wire, greeting.noise, frames.ANSWER_BYTES)

    async def _call(
        self,
        method: str,
        params: Frame,
        shape: type[M],
        on_chunk: Callable[[PromptChunk], None] = lambda chunk: None,
    ) -> M:
        """Call a method. Calls must not overlap: aginx omits the id from a prompt's result."""
        request = call(method, params, next(self._ids))
        if (size := len(encode(request))) > frames.REQUEST_BYTES:
            raise AnetError(
                Reason.TOO_LARGE, "The message is over the limit of 1 MiB as JSON; shorten it."
            )
        if self._line_limit and size > self._line_limit:  # It would hang up in mid-line.
            raise AnetError(
                Reason.PERMISSION_DENIED,
                f"{self._address.gateway} needs a token; ask its owner for one (`anet auth`).",
            )
        with self._explained():
            await self._wire.send(request)
            while "result" not in (frame := await self._receive()):
                if "error" in frame:
                    raise self._refusal(frame)
                if frame.get("method") == "chunk":
                    on_chunk(PromptChunk.model_validate(frame.get("params")))
            return shape.model_validate(frame["result"])

    def _refusal(self, frame: Frame) -> AnetError:
        refusal = RpcRefusal.model_validate(frame["error"])
        self.session_id = refusal.session_id or self.session_id
        if loop := loop_error(self._address.gateway, refusal.reason):
            return loop
        reason = next((r for code, r in _REASONS.items() if code == refusal.code), None)
        kind = SessionGone if refusal.reason == frames.UNKNOWN_SESSION else AnetError
        return kind(reason or Reason.BACKEND_FAILED, " ".join(refusal.message.split()))

    async def _receive(self) -> Frame:
        frame = await self._wire.receive()
        if frame is None:
            raise Broken("it was closed")
        return frame

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
            return
        except Broken as broken:
            cause = str(broken)
        except TimeoutError:
            cause = f"nothing came for {_PATIENCE_SECONDS:g} s"
        except (RpcError, ValidationError):
            cause = "what answers there does not speak agent://"
        raise AnetError(
            Reason.CONNECTION_LOST,
            f"The connection to {self._address.gateway} failed: {cause}; "
            "check the address and that its gateway is on, then try again.",
        )
