"""Free the bodies of an HTTP exchange as soon as it is over.

httpx ties a response and its stream into a cycle. The request's and the response's bodies would
then stay until the next full collection, which is rare where the bodies are few but large.
"""

from collections.abc import AsyncIterator
from typing import Any

import httpx


def releasing() -> dict[str, list[Any]]:
    """Return the `event_hooks` for any `httpx.AsyncClient` that may carry large bodies."""
    return {"response": [_release_at_close]}


async def _release_at_close(response: httpx.Response) -> None:
    assert isinstance(response.stream, httpx.AsyncByteStream)
    response.stream = _UntilClosed(response.stream)


class _UntilClosed(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream = stream

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        stream, self._stream = self._stream, httpx.ByteStream(b"")
        await stream.aclose()
