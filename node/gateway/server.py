"""The running gateway: its listening port, its relay connection and their sessions."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Callable

from hub.client.sockets.listener import Accepted, Listener
from hub.client.sockets.slots import Slot, Slots
from hub.protocol.agent_url.address import AgentAddress, RelayAddress
from hub.protocol.agent_url.encryption import key_id_of
from hub.protocol.agent_url.frames import Wire
from hub.protocol.errors import AnetError, Reason
from hub.support.background import Background
from node.gateway.connection_limits import ConnectionLimits
from node.gateway.context import CallContext, GatewayState
from node.gateway.rights import GatewayCaller
from node.gateway.session import GatewaySession
from node.gateway.settings import DEFAULT_PORT
from node.gateway.uplink import Relayed, Uplink
from node.local_address import is_loopback, outward_address

WAITING = 100
"""Direct connections that have not signed in."""


class GatewayServer:
    direct_address: AgentAddress

    def __init__(self, gateway: GatewayState, on_change: Callable[[], None]) -> None:
        self.sessions: set[GatewaySession] = set()
        self.uplink: Uplink | None = None
        self._gateway = gateway
        self._on_change = on_change
        self._open = Counter[str]()
        self._lobby = Slots.lobby(WAITING)
        # More than a relay lets wait: it sees their addresses, and so chooses better whom to drop.
        self._relayed_lobby = Slots(2 * WAITING, self._lobby.seconds)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, gateway: GatewayState, on_change: Callable[[], None]
    ) -> AsyncIterator["GatewayServer"]:
        server = cls(gateway, on_change)
        settings, key = gateway.settings, gateway.grants.private_key()
        async with contextlib.AsyncExitStack() as stack:
            listener = Listener(server._serve_direct, server._lobby)
            port = await _listen(listener, settings.host, settings.port)
            stack.push_async_callback(listener.close)
            everywhere = settings.host in ("0.0.0.0", "::")
            host = (outward_address() or "127.0.0.1") if everywhere else settings.host
            server.direct_address = AgentAddress(settings.name or host, port, key_id=key_id_of(key))
            _check_host(server.direct_address)
            if settings.relay:
                relay, serve = RelayAddress.parse(settings.relay), server._serve_relayed
                server.uplink = Uplink(relay, settings.relay_secret, key, serve, on_change)
                tasks = await stack.enter_async_context(Background())
                tasks.keep(server.uplink.keep_up, "Keeping the gateway at its relay")
            yield server

    @property
    def address(self) -> AgentAddress:
        return self.uplink.address if self.uplink else self.direct_address

    def end_revoked(self) -> None:
        for session in self.sessions:
            caller = session.context.caller
            if caller.authenticated and not self._gateway.grants.caller(caller.id):
                session.end("the token is no longer valid")

    async def _serve_direct(self, socket: Accepted) -> None:
        def set_limit(limit: int) -> None:
            socket.lines.limit = limit

        limits = ConnectionLimits(socket.slot, self._lobby, self._open, set_limit)
        await self._serve(socket, socket.peer, limits, exposed=not is_loopback(socket.peer))

    async def _serve_relayed(self, wire: Relayed) -> None:
        with contextlib.closing(Slot("relay", lambda why: None)) as slot:
            slot.take(self._relayed_lobby)
            limits = ConnectionLimits(
                slot, self._relayed_lobby, self._open, wire.set_limit, wire.announce_sign_in
            )
            await self._serve(wire, "relay", limits, exposed=True)

    async def _serve(
        self, wire: Wire, origin: str, limits: ConnectionLimits, exposed: bool
    ) -> None:
        """Serve one connection. `exposed` means that others could read unencrypted traffic."""
        context = CallContext(self._gateway, GatewayCaller.stranger(origin), limits)
        session = GatewaySession(context, wire, exposed and not self._gateway.settings.allow_plain)
        self.sessions.add(session)
        self._on_change()
        try:
            await session.serve()
        finally:
            limits.leave_quota()
            self.sessions.remove(session)
            self._on_change()


def _check_host(address: AgentAddress) -> None:
    """Raise unless the address parses back to the same host."""
    with contextlib.suppress(AnetError):
        if AgentAddress.parse(str(address)).host == address.host.lower():
            return
    raise AnetError(
        Reason.INVALID_INPUT,
        f"{address.host!r} cannot be the host of a direct address; give --name a bare host name "
        "or IP address.",
    )


async def _listen(listener: Listener, host: str, port: int | None) -> int:
    """Listen and return the port. Without `port`, try the default, then any free one."""
    if port is None:
        with contextlib.suppress(AnetError):
            return await listener.open(host, DEFAULT_PORT)
    return await listener.open(host, port or 0)
