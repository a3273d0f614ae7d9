"""The gateway's one connection to a relay, which carries all its relayed clients."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from hub.client.sockets.line_socket import LineSocket
from hub.protocol.agent_url import encryption, frames
from hub.protocol.agent_url.address import AgentAddress, RelayAddress
from hub.protocol.agent_url.frames import Broken, Code, Frame, RpcError, decode, encode
from hub.protocol.errors import AnetError
from hub.protocol.limits import MIB
from hub.support.background import spawn, worked
from hub.support.backoff import Backoff
from node.visible_text import escape_invisible

log = logging.getLogger(__name__)

_BACKLOG_LINES = 4
_ENVELOPED_BYTES = 8 * frames.REQUEST_BYTES  # A relay may spell a client's JSON at more length.
_REGISTER_SECONDS = 10
_CLIENT_ID_CHARACTERS = 200


class Relayed:
    """One client's stream within the relay connection."""

    def __init__(self, client_id: str | int, socket: LineSocket, anet_relay: bool) -> None:
        self.tag = {"clientId": client_id}
        self.may_send = asyncio.Event()
        self.may_send.set()
        self._socket = socket
        self._anet_relay = anet_relay
        # Unparsed, since parsed JSON can take many times the room.
        self._inbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._backlog = 0
        self._limit = frames.REQUEST_BYTES

    def set_limit(self, line_bytes: int) -> None:
        self._limit = line_bytes

    def announce_sign_in(self) -> None:
        """Tell the relay not to evict this client. aginx relays do not support this."""
        if self._anet_relay:
            self._socket.write(encode({"type": "signed_in", "client_id": self.tag["clientId"]}))

    def deliver(self, line: bytes) -> bool:
        """Queue a line from the client. Return False if its backlog is over the limit."""
        self._inbox.put_nowait(line)
        self._backlog += len(line)
        return self._backlog <= _BACKLOG_LINES * self._limit

    async def receive(self) -> Frame:
        line = await self._inbox.get()
        self._backlog -= len(line)
        data = decode(line).get("data")
        if not isinstance(data, dict):
            raise RpcError(Code.UNPARSABLE, "The line is not a JSON object.")
        return data

    async def send(self, frame: Frame) -> None:
        line = encode(self.tag | frame)
        if len(line) > frames.RELAYED_BYTES:
            raise RpcError(
                Code.TOO_LARGE,
                f"Without encryption a relay carries up to {frames.RELAYED_BYTES // MIB} MiB an "
                "answer; use `anet ask`.",
            )
        await self.may_send.wait()
        self._socket.write(line)
        await self._socket.drain()
        await asyncio.sleep(0)  # The relay's `pause` has to be read in the midst of a long answer.


class Uplink:
    def __init__(
        self,
        relay: RelayAddress,
        secret: str | None,
        key: bytes,
        serve: Callable[[Relayed], Coroutine[Any, Any, None]],
        on_change: Callable[[], None],
    ) -> None:
        self.address = AgentAddress.behind(relay, encryption.key_id_of(key))
        self.connected = False
        self.problem: str | None = None
        self.tried = asyncio.Event()
        self._relay = relay
        self._secret = secret
        self._key = key
        self._serve = serve
        self._on_change = on_change
        self._anet_relay = False
        self._clients: dict[str | int, tuple[Relayed, asyncio.Task[None]]] = {}

    async def keep_up(self) -> None:
        backoff, relay = Backoff(first=0.2, longest=5), self._relay
        while True:
            try:
                socket = await LineSocket.dial(relay.host, relay.port, relay.tls, _ENVELOPED_BYTES)
                with contextlib.closing(socket):
                    async with asyncio.timeout(_REGISTER_SECONDS):
                        await self._register(socket)
                    backoff.reset()
                    worked()
                    self._report(None)
                    await self._carry(socket)
            except AnetError as error:
                self._report(f"The relay is out of reach. {error.message}")
            except (Broken, RpcError, TimeoutError) as error:
                said = escape_invisible(" ".join(str(error).split()).rstrip(".")[:500])
                cause = said or "it does not answer"
                self._report(f"The gateway is not at {relay}: {cause}. It keeps trying.")
            await backoff.wait()

    def _report(self, problem: str | None) -> None:
        if problem != self.problem or not self.tried.is_set():
            log.info("%s", problem or f"The gateway is at {self.address}")
        self.connected, self.problem = problem is None, problem
        self.tried.set()
        self._on_change()

    async def _register(self, socket: LineSocket) -> None:
        await socket.send({"type": "register", "id": self.address.host, "token": self._secret})
        self._anet_relay = False
        while (frame := (await _next(socket))[0]).get("type") != "registered":
            if frame.get("type") == "challenge":
                if (domain := frame.get("domain")) != self._relay.domain:
                    raise Broken(f"that relay's --domain is {domain!r}, and the two must agree")
                purpose = encryption.registration(domain)
                _, proof = encryption.answer(purpose, self._key, frame.get("noise"))
                await socket.send({"type": "proof", "noise": proof})
                self._anet_relay = True

    async def _carry(self, socket: LineSocket) -> None:
        pinging = spawn(_ping_forever(socket), "Pinging the relay", log)
        try:
            while True:
                try:
                    async with asyncio.timeout(3 * frames.HEARTBEAT_SECONDS):
                        frame, line = await _next(socket)
                except RpcError:  # One client's line, nested too deep for its envelope.
                    continue
                if frame.get("type") == "ping":
                    await socket.send({"type": "pong"})
                else:
                    self._take(frame, line, socket)
        finally:
            tasks = [pinging, *(task for _, task in self._clients.values())]
            self._clients.clear()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _take(self, frame: Frame, line: bytes, socket: LineSocket) -> None:
        kind, client_id = frame.get("type"), frame.get("client_id")
        if not isinstance(client_id, str | int) or len(str(client_id)) > _CLIENT_ID_CHARACTERS:
            return
        if kind == "data" and client_id not in self._clients:
            wire = Relayed(client_id, socket, self._anet_relay)
            task = spawn(self._serve(wire), "Serving a relayed client", log)
            self._clients[client_id] = wire, task

            def dismiss(ended: object) -> None:
                self._clients.pop(client_id, None)
                socket.write(encode(wire.tag | {"type": "close"}))

            task.add_done_callback(dismiss)
        if client_id not in self._clients:
            return
        wire, task = self._clients[client_id]
        if task.cancelling():
            return
        if kind == "disconnected" or (kind == "data" and not wire.deliver(line)):
            task.cancel()
        elif kind == "pause":
            wire.may_send.clear()
        elif kind == "resume":
            wire.may_send.set()


async def _next(socket: LineSocket) -> tuple[Frame, bytes]:
    line = await socket.read_line()
    if line is None:
        raise Broken("it closed the connection")
    frame = decode(line)
    if frame.get("type") == "error":
        raise Broken(str(frame.get("message")))
    return frame, line


async def _ping_forever(socket: LineSocket) -> None:
    while True:
        await asyncio.sleep(frames.HEARTBEAT_SECONDS)
        socket.write(encode({"type": "ping"}))
