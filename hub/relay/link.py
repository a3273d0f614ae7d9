"""Route lines between one gateway and its clients. A line with no valid client tag is dropped."""

import asyncio
import contextlib
import secrets
import time
from dataclasses import dataclass, field

from hub.client.sockets.listener import Accepted
from hub.client.sockets.slots import Slot, Slots
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.frames import Broken, Frame, RpcError, encode
from hub.support.background import spawn

WAITING_CLIENTS = 100
"""Of one gateway, that have not signed in there."""
_PAUSE_BYTES = 1024 * 1024


@dataclass
class RelayClient:
    id: str
    socket: Accepted
    waiting: Slot
    """Its place among this gateway's clients that have not signed in."""
    served_at: float = field(default_factory=time.monotonic)
    catching_up: asyncio.Task[None] | None = None


class GatewayLink:
    def __init__(self, name: str, socket: Accepted, established: Slots) -> None:
        """A client moves to `established` once the gateway reports that it has signed in."""
        self.socket = socket
        self._established = established
        self._waiting = Slots(WAITING_CLIENTS)
        self._name = name
        self._clients: dict[str, RelayClient] = {}

    async def serve_gateway(self) -> None:
        try:
            while True:
                with contextlib.suppress(RpcError):
                    async with asyncio.timeout(3 * frames.HEARTBEAT_SECONDS):
                        frame = await self.socket.receive()
                    if frame is None:
                        return
                    if frame.get("type") == "ping":
                        await self.socket.send({"type": "pong"})
                    elif frame.get("type") == "signed_in":
                        self._signed_in(frame.get("client_id"))
                    elif frame.get("type") != "pong":
                        self._route(frame)
        except TimeoutError:
            raise Broken("three pings were missed") from None
        finally:
            for client in self._clients.values():
                client.socket.close({"type": "error", "message": "the gateway has gone"})

    async def serve_client(self, socket: Accepted) -> None:
        client = RelayClient(secrets.token_hex(8), socket, Slot(socket.peer, socket.slot.evict))
        self._clients[client.id] = client
        try:
            client.waiting.take(self._waiting)
            await socket.send({"type": "connected", "client_id": client.id, "target": self._name})
            while (frame := await _next_request(client)) is not None:
                socket.slot.stop_clock()  # The gateway knows of it now, and keeps the time.
                await self._forward(client, frame)
        finally:
            client.waiting.close()
            del self._clients[client.id]
            if client.catching_up:
                client.catching_up.cancel()
            self._left(client.id)

    def _signed_in(self, client_id: object) -> None:
        client = self._clients.get(str(client_id))
        if client and client.waiting.held_in is not None:
            client.waiting.close()
            client.socket.slot.take(self._established)

    async def _forward(self, client: RelayClient, frame: Frame) -> None:
        await self.socket.send({"type": "data", "client_id": client.id, "data": frame})

    def _left(self, client_id: str) -> None:
        self._tell("disconnected", client_id)

    def _tell(self, what: str, client_id: str) -> None:
        self.socket.write(encode({"type": what, "client_id": client_id}))

    def _route(self, frame: Frame) -> None:
        """Send a frame to its client without waiting, so that a slow client delays no other."""
        client = self._clients.get(str(frame.pop("clientId", None)))
        if client is None:
            return
        if frame.get("type") == "close":
            client.socket.close()
        elif client.socket.unsent > frames.RELAYED_BYTES:
            client.socket.abort()
        else:
            client.served_at = time.monotonic()
            client.socket.write(encode(frame))
            if client.socket.unsent > _PAUSE_BYTES and not client.catching_up:
                self._pace("pause", client.id)
                client.catching_up = spawn(self._catch_up(client), "Waiting for a slow client")

    def _pace(self, what: str, client_id: str) -> None:
        self._tell(what, client_id)

    async def _catch_up(self, client: RelayClient) -> None:
        with contextlib.suppress(Broken):
            await client.socket.drain()
            client.catching_up = None
            self._pace("resume", client.id)


async def _next_request(client: RelayClient) -> Frame | None:
    while True:
        try:
            async with asyncio.timeout(frames.SILENCE_SECONDS):
                frame = await client.socket.receive()
        except RpcError as error:
            await client.socket.send(error.frame())
            continue
        except TimeoutError:
            if time.monotonic() - client.served_at < frames.SILENCE_SECONDS:
                continue
            raise Broken(f"nothing was said for {frames.SILENCE_SECONDS:g} s") from None
        if frame is None or frame.get("type") not in ("ping", "pong"):
            return frame
        if frame["type"] == "ping":
            await client.socket.send({"type": "pong"})
