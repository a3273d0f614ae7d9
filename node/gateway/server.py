"""The gateway while it is on: its port, its line to a relay, and their sessions."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from functools import partial

from hub.client.line_socket import LineSocket, Listener
from hub.protocol.agent_url.address import Address, RelayAddress
from hub.protocol.agent_url.encryption import key_id_of
from hub.protocol.agent_url.frames import Broken, Code, RpcError, Wire
from hub.protocol.errors import AnetError, Reason
from node.addresses import outward_address
from node.gateway.rights import Caller
from node.gateway.session import Session
from node.gateway.settings import DEFAULT_PORT
from node.gateway.uplink import Uplink
from node.gateway.visit import House, Visit

CONNECTIONS = 100


class Server:
    direct_address: Address

    def __init__(self, house: House, on_change: Callable[[], None]) -> None:
        self.sessions: set[Session] = set()
        self.uplink: Uplink | None = None
        self._house = house
        self._on_change = on_change

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, house: House, on_change: Callable[[], None]) -> AsyncIterator["Server"]:
        server, settings, key = cls(house, on_change), house.settings, house.grants.private_key()
        async with contextlib.AsyncExitStack() as stack:
            listener = Listener(server._serve_direct)
            port = await _listen(listener, settings.host, settings.port)
            stack.push_async_callback(listener.close)
            everywhere = settings.host in ("0.0.0.0", "::")
            host = (outward_address() or "127.0.0.1") if everywhere else settings.host
            server.direct_address = Address(settings.name or host, port, key_id=key_id_of(key))
            _check_host(server.direct_address)
            if settings.relay:
                serve = partial(
                    server._serve, origin="relay", must_encrypt=not settings.allow_plain
                )
                relay = RelayAddress.parse(settings.relay)
                server.uplink = Uplink(relay, settings.relay_secret, key, serve, on_change)
                keeping_up = asyncio.create_task(server.uplink.keep_up())
                stack.push_async_callback(asyncio.wait, [keeping_up])
                stack.callback(keeping_up.cancel)
            yield server

    @property
    def address(self) -> Address:
        return self.uplink.address if self.uplink else self.direct_address

    def end_revoked(self) -> None:
        for session in self.sessions:
            caller = session.visit.caller
            if caller.authenticated and not self._house.grants.caller(caller.id):
                session.end("the token is no longer valid")

    async def _serve_direct(self, socket: LineSocket) -> None:
        await self._serve(socket, socket.peer, must_encrypt=False)

    async def _serve(self, wire: Wire, origin: str, must_encrypt: bool) -> None:
        if len(self.sessions) >= CONNECTIONS:
            full = f"The gateway has its limit of {CONNECTIONS} connections; try again later."
            with contextlib.suppress(Broken):
                await wire.send(RpcError(Code.BUSY, full).frame())
            return
        session = Session(Visit(self._house, Caller.stranger(origin)), wire, must_encrypt)
        self.sessions.add(session)
        self._on_change()
        try:
            await session.serve()
        finally:
            self.sessions.remove(session)
            self._on_change()


def _check_host(address: Address) -> None:
    """What is handed out has to read back as it was meant."""
    with contextlib.suppress(AnetError):
        if Address.parse(str(address)).host == address.host.lower():
            return
    raise AnetError(
        Reason.INVALID_INPUT,
        f"{address.host!r} cannot be the host of a direct address; give --name a bare host name "
        "or IP address.",
    )


async def _listen(listener: Listener, host: str, port: int | None) -> int:
    """With no port: the default one, or any that is free."""
    if port is None:
        with contextlib.suppress(AnetError):
            return await listener.open(host, DEFAULT_PORT)
    return await listener.open(host, port or 0)
