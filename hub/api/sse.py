"""Server-sent events."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from hub.protocol.errors import AnetError
from hub.protocol.events import KEEPALIVE_SECONDS

T = TypeVar("T")

_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # nginx would hold events back.
]


# For a route's decorator, so that the OpenAPI document does not promise JSON.
STREAMED: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/event-stream": {}}}},
}


def data_frame(model: BaseModel) -> str:
    return f"data: {model.model_dump_json()}\n\n"


class EventStream(Response, Generic[T]):
    """An SSE response. Unlike Starlette's, it closes its source at once, as presence needs."""

    media_type = "text/event-stream"

    def __init__(self, source: AsyncGenerator[T, None], frame: Callable[[T], str]) -> None:
        super().__init__()
        self._source = source
        self._frame = frame

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(text: str) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": True})

        async def forward() -> None:
            # The status is already out, so a refusal can only end the stream.
            with contextlib.suppress(AnetError):
                async with contextlib.aclosing(self._source):
                    async for item in self._source:
                        await write(self._frame(item))

        await receive()  # The request, in one piece from the gate. Only a disconnect can follow.
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        forwarding = asyncio.ensure_future(forward())
        disconnect = asyncio.ensure_future(receive())
        both: list[asyncio.Future[Any]] = [forwarding, disconnect]
        try:
            while not (forwarding.done() or disconnect.done()):
                done, _ = await asyncio.wait(
                    both, timeout=KEEPALIVE_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if not done:
                    await write(": keepalive\n\n")
        finally:
            for task in both:
                task.cancel()
            await asyncio.wait(both)
        if not forwarding.cancelled():
            forwarding.result()
        await send({"type": "http.response.body"})
