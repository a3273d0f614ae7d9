"""HTTP to a hub. Foreign errors stop here and leave as `AnetError`."""

import contextlib
import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from httpx_sse import aconnect_sse
from pydantic import BaseModel, ValidationError

from hub.client.responses import raise_for_refusal
from hub.client.tls import client_context
from hub.protocol.base import M, describe_problems
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import KEEPALIVE_SECONDS
from hub.protocol.versions import OUR_HEADERS, not_understood

C = TypeVar("C", bound=type)

NETWORK_HEADER = "Anet-Network"

# Silence for longer than two keep-alives means that the connection is half open.
_TIMEOUT = httpx.Timeout(2.5 * KEEPALIVE_SECONDS, connect=10)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def connection_pool(url: str, certificate: str | None = None) -> httpx.AsyncClient:
    """One pool serves a whole process: making one costs as much as twenty requests."""
    address = httpx.URL(url)
    return httpx.AsyncClient(
        base_url=address,
        timeout=_TIMEOUT,
        # Every node holds a stream open, so any cap on connections would cap nodes.
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        verify=address.scheme == "https" and client_context(certificate),
        trust_env=address.host not in _LOOPBACK,
    )


def segment(name: str) -> str:
    """A name as one piece of a path, whatever it contains."""
    # Servers decode a path before they route it, so a slash has to be encoded twice.
    return quote(name.replace("/", "%2F"), errors="replace").replace(".", "%2E")


@dataclass(frozen=True)
class Connection:
    pool: httpx.AsyncClient
    token: str = field(repr=False)
    network_id: str | None = None

    @property
    def url(self) -> str:
        return str(self.pool.base_url).rstrip("/")

    async def request(
        self,
        method: str,
        path: str,
        body: BaseModel | Mapping[str, object] | None = None,
        **query: Any,
    ) -> Any:
        content = body.model_dump(mode="json") if isinstance(body, BaseModel) else body
        with self._translating_errors():
            response = await self.pool.request(
                method, path, json=content, params=_given(query), headers=self._headers()
            )
        raise_for_refusal(response)
        return response.json() if response.content else None

    async def upload(self, data: bytes) -> str:
        """The file's hash, by which a task can then carry it."""
        headers = self._headers() | {"Content-Type": "application/octet-stream"}
        with self._translating_errors():
            response = await self.pool.post("/v1/files", content=data, headers=headers)
        raise_for_refusal(response)
        return str(response.json()["cid"])

    async def download(self, task_id: str, cid: str) -> bytes:
        path = f"/v1/tasks/{segment(task_id)}/files/{segment(cid)}"
        with self._translating_errors():
            response = await self.pool.get(path, headers=self._headers())
        raise_for_refusal(response)
        return response.content

    async def stream(self, path: str, model: type[M], **query: Any) -> AsyncGenerator[M, None]:
        with self._translating_errors():
            async with aconnect_sse(
                self.pool, "GET", path, params=_given(query), headers=self._headers()
            ) as source:
                if not source.response.is_success:
                    await source.response.aread()
                    raise_for_refusal(source.response)
                async for frame in source.aiter_sse():
                    if frame.data and (item := _read_frame(model, frame.data)):
                        yield item

    def _headers(self) -> dict[str, str]:
        if not (self.token.isascii() and self.token.isprintable()):
            raise AnetError(
                Reason.UNAUTHORIZED, "The token holds characters that no token has; copy it again."
            )
        headers = OUR_HEADERS | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        if self.network_id:
            headers[NETWORK_HEADER] = segment(self.network_id)
        return headers

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise AnetError(
                    Reason.CERTIFICATE_MISMATCH,
                    f"The certificate of {self.pool.base_url.host} is not one that this machine "
                    "trusts; use a fresh line from `anet invite`, which names the right one.",
                ) from None
            raise AnetError(
                Reason.HUB_UNREACHABLE,
                f"The hub at {self.url} does not answer "
                f"({type(error).__name__}); check that it runs, with `anet status` on its machine.",
                never_sent=isinstance(error, httpx.ConnectError | httpx.ConnectTimeout),
            ) from None


def reads_answers(client: C) -> C:
    """For a client's class: an answer with a value from a newer version says to upgrade."""

    def guarded(method: Callable[..., Awaitable[object]]) -> Callable[..., Awaitable[object]]:
        @functools.wraps(method)
        async def call(*args: object, **kwargs: object) -> object:
            try:
                return await method(*args, **kwargs)
            except ValidationError as error:
                raise not_understood(describe_problems(error.errors())) from None

        return call

    for name, method in inspect.getmembers(client, inspect.iscoroutinefunction):
        setattr(client, name, guarded(method))
    return client


def _read_frame(model: type[M], data: str) -> M | None:
    """None for a whole kind of event, or of request, that came after this version."""
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        places = [problem["loc"] for problem in error.errors()]
        if any(place == ("kind",) or place[:2] == ("request", "action") for place in places):
            return None
        raise not_understood(describe_problems(error.errors())) from None


def _given(query: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}
