"""The daemon's two listening sockets, and an HTTP server for each."""

import contextlib
import errno
import os
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from anet_tui.daemon.certificates import Tls
from anet_tui.daemon.http_connection import HttpConnection
from anet_tui.daemon.peer_pid import PeerPidProtocol
from anet_tui.settings import DEFAULT_PORT
from hub.client.acceptor import Acceptor
from hub.client.slots import Slots
from hub.protocol.background import Background
from hub.protocol.errors import AnetError, Reason
from node.home import Home

SILENCE_SECONDS = 75
"""Between requests, or in the middle of one."""

_BACKLOG = 4096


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
    """With no port: the default one, or any that is free."""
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
