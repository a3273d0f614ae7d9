"""The daemon's two listening sockets, and an HTTP server for each."""

import asyncio
import contextlib
import errno
import os
import socket
import struct
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from anet_tui.daemon.certificates import Tls
from anet_tui.daemon.http_connection import HttpConnection
from anet_tui.settings import DEFAULT_PORT
from hub.client.sockets.acceptor import Acceptor
from hub.client.sockets.slots import Slots
from hub.protocol.errors import AnetError, Reason
from hub.support.background import Background
from node.home import Home

SILENCE_SECONDS = 75
"""Between requests, or in the middle of one."""

_BACKLOG = 4096
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # macOS's, which Python does not name.


class PeerPidProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.client = "pid", _peer_pid(transport.get_extra_info("socket"))


def _peer_pid(connection: socket.socket) -> int:
    """Return the peer's pid, or 0 if the peer has gone or is in another namespace."""
    try:
        if sys.platform == "darwin":
            return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    except OSError:
        return 0
    return int(struct.unpack("3i", credentials)[0])


@contextlib.contextmanager
def control_socket(home: Home) -> Iterator[socket.socket]:
    path = home.socket
    path.unlink(missing_ok=True)  # We hold the lock, so it is a dead daemon's.
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.fspath(path))
        path.chmod(0o600)
        listener.listen(_BACKLOG)
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


def hub_socket(host: str, port: int | None) -> socket.socket:
    """Open a listening socket. With no port, use the default one, or else any free one."""
    if port is None:
        with contextlib.suppress(AnetError):
            return hub_socket(host, DEFAULT_PORT)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port or 0), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise AnetError(
                Reason.PORT_TAKEN,
                f"Port {port} is taken by another program; stop that, or choose another port "
                "with `anet up --port N`.",
            ) from None
        raise AnetError(
            Reason.BAD_CONFIG,
            f"The hub cannot listen on {host}:{port or DEFAULT_PORT} ({error}); "
            "choose another address with `anet up --host H --port N`.",
        ) from None
    return listener


@contextlib.asynccontextmanager
async def serving_on_loopback(app: ASGIApp) -> AsyncIterator[str]:
    """Serve `app` on a free loopback port, and yield its address."""
    with hub_socket("127.0.0.1", 0) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with serving(app, listener):
            yield address


@contextlib.asynccontextmanager
async def serving(
    app: ASGIApp, listener: socket.socket, tls: Tls | None = None, proxies: Sequence[str] = ()
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        http=PeerPidProtocol,  # For the control socket. `HttpConnection` serves TCP.
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # A query may hold a token.
        proxy_headers=bool(proxies),
        forwarded_allow_ips=list(proxies),
        ssl_certfile=tls.certificate_file if tls else None,
        ssl_keyfile=tls.key_file if tls else None,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=SILENCE_SECONDS,
        timeout_graceful_shutdown=2,
    )
    config.load()
    # Driven step by step, because `Server.serve` would take over the daemon's signals.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    lobby = Slots.lobby()
    connection = partial(HttpConnection, config, server.server_state, lobby, lobby.untimed())
    acceptor = Acceptor(lobby, connection, config.ssl)
    if listener.family == socket.AF_UNIX:  # Only the operator can open it.
        await server.startup([listener])
    else:
        await server.startup([])
        acceptor.listen(listener)
    try:
        async with Background() as tasks:
            tasks.keep(server.main_loop, "Keeping the HTTP server's date")
            yield
    finally:
        await acceptor.close()
        await server.shutdown()
