"""One HTTP connection, with the limits on time and memory that uvicorn does not have."""

import asyncio

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from hub.api.middleware import ON_SIGN_IN
from hub.client.sockets.slots import Slot, Slots

_HEAD_BYTES = 64 * 1024
_PIPELINED = 32


class HttpConnection(HttpToolsProtocol):
    """An HTTP connection that holds a slot until a request shows a valid token.

    The slot is in `lobby` while we wait for the client, and in `answering` while it waits for us.
    Idle connections therefore cannot push out a sign-in, or a long call to a server that needs no
    token.
    """

    def __init__(
        self, config: uvicorn.Config, state: ServerState, lobby: Slots, answering: Slots, slot: Slot
    ) -> None:
        super().__init__(config, state, {ON_SIGN_IN: slot.close})
        self._lobby = lobby
        self._answering = answering
        self._slot = slot
        self._head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if self._slot.drop:
            self._slot.drop = lambda why: transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._slot.close()
        super().connection_lost(exc)
        self._unset_keepalive_if_required()

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        cycle = self.cycle
        if self.transport.is_closing():
            return
        if self._head_bytes > _HEAD_BYTES:
            self.send_400_response(f"The headers are over the limit of {_HEAD_BYTES // 1024} KiB.")
        elif cycle is None or cycle.more_body or cycle.response_complete:
            # uvicorn times the silence between requests, but not that in the middle of one.
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.transport.abort
            )
        elif self._slot.held_in is self._lobby and not self.flow.write_paused:
            self._slot.take(self._answering)

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= _PIPELINED:
            raise ValueError  # uvicorn answers 400, and closes.
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if self._slot.held_in is self._answering:
            self._slot.take(self._lobby)
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        if self._slot.held_in is self._answering:
            self._slot.take(self._lobby)
