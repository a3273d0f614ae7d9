"""The HTTP connection to a hub. It converts transport and HTTP errors to `AnetError`."""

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

from hub.client.failover import NEVER_SENT, REPEATABLE, Failover
from hub.client.free_bodies import releasing
from hub.client.http_errors import foreign_answer, raise_for_refusal
from hub.client.pending_writes import watched
from hub.client.tls import client_context
from hub.protocol.base import M, describe_problems
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import KEEPALIVE_SECONDS
from hub.protocol.versions import OUR_HEADERS, not_understood
from hub.support.open_files import ran_out

C = TypeVar("C", bound=type)
Body = BaseModel | Mapping[str, object] | None

NETWORK_HEADER = "Anet-Network"

# Silence for longer than two keep-alives means that the connection is half open.
_TIMEOUT = httpx.Timeout(2.5 * KEEPALIVE_SECONDS, connect=10)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_FAILOVER_TIMEOUT = httpx.Timeout(_TIMEOUT.read, connect=3)
_SENT_ONCE = ("/v1/tasks", "/v1/messages")
"""Here a message id that comes again gets the first answer."""


def connection_pool(urls: str, certificate: str | None = None) -> httpx.AsyncClient:
    """Create an HTTP client for `urls`: one hub's address, or several separated by commas.

    Share it across the process, since creating one costs as much as twenty requests.
    """
    addresses = [httpx.URL(url) for url in urls.split(",")]
    options: dict[str, Any] = {
        # Every node holds a stream open, so any cap on connections would cap nodes.
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20),
        "verify": any(each.scheme == "https" for each in addresses) and client_context(certificate),
        "event_hooks": releasing(),
        "trust_env": any(each.host not in _LOOPBACK for each in addresses),
    }
    if len(addresses) == 1:
        return httpx.AsyncClient(base_url=addresses[0], timeout=_TIMEOUT, **options)
    no_proxy = {
        f"all://{each.netloc.decode()}": None for each in addresses if each.host in _LOOPBACK
    }
    return Failover(addresses, timeout=_FAILOVER_TIMEOUT, mounts=no_proxy, **options)


def segment(name: str) -> str:
    """Encode any name as one segment of a URL path."""
    # Servers decode a path before they route it, so a slash has to be encoded twice.
    return quote(name.replace("/", "%2F"), errors="replace").replace(".", "%2E")


@dataclass(frozen=True)
class Connection:
    pool: httpx.AsyncClient
    token: str = field(repr=False)
    network_id: str | None = None

    @property
    def url(self) -> str:
        """The URL of the hub in use."""
        return str(self.pool.base_url).rstrip("/")

    @property
    def urls(self) -> str:
        return self.pool.addresses if isinstance(self.pool, Failover) else self.url

    async def request(self, method: str, path: str, body: Body = None, **query: Any) -> Any:
        content = body.model_dump(mode="json") if isinstance(body, BaseModel) else body
        repeatable = path in _SENT_ONCE and content and content.get("message_id")
        with watched(method), self._translating_errors():
            response = await self.pool.request(
                method,
                path,
                json=content,
                params=_given(query),
                headers=self._headers(),
                extensions={REPEATABLE: bool(repeatable)},
            )
            raise_for_refusal(response)
        try:
            return response.json() if response.content else None
        except ValueError:  # As a proxy's own page, in a hub's place.
            raise foreign_answer(response) from None

    async def get(self, model: type[M], path: str, /, **query: Any) -> M:
        return model.model_validate(await self.request("GET", path, **query))

    async def get_list(self, model: type[M], path: str, /, **query: Any) -> list[M]:
        return [model.model_validate(item) for item in await self.request("GET", path, **query)]

    async def post(self, model: type[M], path: str, body: Body = None) -> M:
        return model.model_validate(await self.request("POST", path, body))

    async def upload(self, data: bytes) -> str:
        """Upload a file. Return its hash, with which a task can refer to it."""
        headers = self._headers() | {"Content-Type": "application/octet-stream"}
        with self._translating_errors():
            response = await self.pool.post(
                "/v1/files", content=data, headers=headers, extensions={REPEATABLE: True}
            )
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
                    f"The certificate of {error.request.url.host} is not one that this machine "
                    "trusts; use a fresh line from `anet invite`, which names the right one.",
                ) from None
            message = (
                f"The hub at {self.urls} does not answer "
                f"({type(error).__name__}); check that it runs, with `anet status` on its machine."
            )
            if shortage := ran_out(error):
                message = shortage.message
            never_sent = isinstance(error, NEVER_SENT)
            raise AnetError(Reason.HUB_UNREACHABLE, message, never_sent=never_sent) from None


def reads_answers(client: C) -> C:
    """Decorate a client class so that a response it cannot parse raises an upgrade error."""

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
    """Parse a stream frame. Return None for an event or request kind from a newer version."""
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        places = [problem["loc"] for problem in error.errors()]
        if any(place == ("kind",) or place[:2] == ("request", "action") for place in places):
            return None
        raise not_understood(describe_problems(error.errors())) from None


def _given(query: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}
