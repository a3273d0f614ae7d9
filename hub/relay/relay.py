"""The stateless relay server. A connection's first line makes it a gateway or a client."""

import contextlib
import hmac
import secrets
import string
from collections.abc import AsyncIterator

from hub.client.sockets.line_socket import LineSocket
from hub.client.sockets.listener import Accepted, Listener
from hub.client.sockets.slots import Slots, share_of_open_files
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.address import KEY_ID, RELAY_ID, AgentAddress, RelayAddress
from hub.protocol.agent_url.encryption import Greeting, registration
from hub.protocol.agent_url.frames import Broken, Frame, RpcError
from hub.protocol.limits import MIB
from hub.relay.aginx import AginxLink
from hub.relay.link import GatewayLink
from hub.relay.options import RelayOptions

CONNECTIONS = 5_000
"""Registered gateways, and the clients that have signed in at them."""
HELD_BYTES = 256 * MIB

_GREETING_BYTES = 64 * 1024


class Relay:
    address: RelayAddress

    def __init__(self, secret: str | None) -> None:
        self._secret = secret
        self._links: dict[str, GatewayLink] = {}
        self._established = Slots(share_of_open_files(0.5, CONNECTIONS), keep_oldest=True)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, options: RelayOptions) -> AsyncIterator["Relay"]:
        relay, tls = cls(options.secret), options.tls()
        domain = RelayAddress.parse(options.domain).domain
        listener = Listener(relay._serve, budget=HELD_BYTES)
        port = await listener.open(options.host, options.wanted_port, tls)
        relay.address = RelayAddress(domain, port, tls is not None)
        try:
            yield relay
        finally:
            await listener.close()

    @property
    def gateways(self) -> int:
        return len(self._links)

    async def _serve(self, socket: Accepted) -> None:
        socket.slot.drop = lambda why: socket.cut({"type": "error", "message": why})
        try:
            socket.lines.limit = _GREETING_BYTES
            first = await _greeting(socket)
            if first.get("type") not in ("register", "connect"):
                raise Broken("the first line has to be a `register` or a `connect`")
            token = str(first.get("token") or "")
            if self._secret and not hmac.compare_digest(token.encode(), self._secret.encode()):
                raise Broken("it needs its shared secret, in AGC_RELAY_SECRET")
            await (self._register if first["type"] == "register" else self._connect)(socket, first)
        except Broken as broken:
            socket.close({"type": "error", "message": str(broken)})

    async def _connect(self, socket: Accepted, first: Frame) -> None:
        link = self._links.get(str(first.get("target")).lower())
        if link is None:
            raise Broken("no gateway with that id is connected")
        socket.lines.limit = frames.REQUEST_BYTES
        await link.serve_client(socket)

    async def _register(self, socket: Accepted, first: Frame) -> None:
        name = first.get("id") or _random_id()
        if not (isinstance(name, str) and RELAY_ID.fullmatch(name)):
            raise Broken("an id has up to 63 letters and digits")
        key = name.lower()
        if proves := KEY_ID.fullmatch(key):
            await self._require_proof(socket, key)
        elif key in self._links:
            raise Broken("that id is in use")
        if stale := self._links.get(key):
            stale.socket.slot.close()
            stale.socket.cut()
        socket.slot.take(self._established)
        if socket.slot.held_in is None:
            return
        link = (GatewayLink if proves else AginxLink)(name, socket, self._established)
        self._links[key] = link
        try:
            url = AgentAddress.behind(self.address, name).gateway
            await socket.send({"type": "registered", "id": name, "url": url})
            socket.lines.limit = frames.RELAYED_BYTES
            await link.serve_gateway()
        finally:
            if self._links.get(key) is link:
                del self._links[key]

    async def _require_proof(self, socket: LineSocket, key_id: str) -> None:
        domain = self.address.domain
        greeting = Greeting(registration(domain))
        await socket.send({"type": "challenge", "domain": domain, "noise": greeting.hello})
        if greeting.finish((await _greeting(socket)).get("noise")) != key_id:
            raise Broken("that id belongs to another key")


async def _greeting(socket: LineSocket) -> Frame:
    try:
        return await socket.receive() or {}
    except RpcError:
        return {}


def _random_id() -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(8))
