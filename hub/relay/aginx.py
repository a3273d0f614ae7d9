"""The relay's link to an aginx node. It sends one prompt at a time, as replies have no tags."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field

from hub.client.sockets.listener import Accepted
from hub.client.sockets.slots import Slots
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.frames import Broken, Frame
from hub.relay.link import GatewayLink, RelayClient


@dataclass
class _Prompt:
    client_id: str
    asked_as: object
    # Our own, so that the answer to some other request cannot pass for this one's end.
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    heard_at: float = field(default_factory=time.monotonic)


class AginxLink(GatewayLink):
    def __init__(self, name: str, socket: Accepted, established: Slots) -> None:
        super().__init__(name, socket, established)
        self._turn = asyncio.Lock()
        self._prompt: _Prompt | None = None

    async def _forward(self, client: RelayClient, frame: Frame) -> None:
        if frame.get("method") in ("prompt", "session/prompt"):
            await self._await_turn()
            self._prompt = _Prompt(client.id, frame.get("id"))
            frame |= {"jsonrpc": "2.0", "id": self._prompt.id}
        await super()._forward(client, frame)

    async def _await_turn(self) -> None:
        try:
            async with asyncio.timeout(frames.SILENCE_SECONDS):
                await self._turn.acquire()
        except TimeoutError:
            if self._prompt and time.monotonic() - self._prompt.heard_at > frames.SILENCE_SECONDS:
                self.socket.abort()  # That prompt will never end. The node redials.
            raise Broken("that node is busy with someone else's prompt") from None

    def _route(self, frame: Frame) -> None:
        prompt = self._prompt
        if prompt is None:
            return self._pass_on(frame)
        untagged = "clientId" not in frame and frame.get("id") is None
        answered = frame.get("id") == prompt.id
        if untagged or answered:
            frame["clientId"], prompt.heard_at = prompt.client_id, time.monotonic()
        if answered:
            frame["id"] = prompt.asked_as
        self._pass_on(frame)
        if answered or (untagged and ("result" in frame or "error" in frame)):
            self._prompt = None
            self._turn.release()
            if prompt.client_id not in self._clients:
                self._left(prompt.client_id)
        return None

    def _pass_on(self, frame: Frame) -> None:
        """Route a frame. aginx does not report sign-ins, so infer them from its answers."""
        match frame:
            case {"result": {"authenticated": True} | {"token": str()}} | {"method": "chunk"}:
                self._signed_in(frame.get("clientId"))
        super()._route(frame)

    def _left(self, client_id: str) -> None:
        """Report a disconnect, but not during its prompt, which the node might end silently."""
        if not (self._prompt and self._prompt.client_id == client_id):
            super()._left(client_id)

    def _pace(self, what: str, client_id: str) -> None:
        """Do nothing, as aginx has no flow control. A client too far behind is disconnected."""
