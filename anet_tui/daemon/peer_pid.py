"""HTTP on a Unix socket, where a request's `client.port` is the pid of the process that sent it."""

import asyncio
import socket
import struct
import sys

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # macOS's, which Python does not name.


class PeerPidProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.client = "pid", _peer_pid(transport.get_extra_info("socket"))


def _peer_pid(connection: socket.socket) -> int:
    """0 if the peer has gone, or is in another namespace."""
    try:
        if sys.platform == "darwin":
            return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    except OSError:
        return 0
    return int(struct.unpack("3i", credentials)[0])
