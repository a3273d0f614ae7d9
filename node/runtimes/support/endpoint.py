"""HTTP requests to a model's endpoint, with transport errors converted to `AnetError`."""

import contextlib
import functools
import ipaddress
import ssl
import urllib.request
from collections.abc import AsyncIterator, Callable, Mapping

import httpx

from hub.client.free_bodies import releasing
from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from node.runtimes.support.redact import quote

# A local model may think for minutes before its first token; the turn's time-out is the limit.
_TIMEOUT = httpx.Timeout(None, connect=10)
_PAYLOAD_BYTES = 8 * limits.RESULT_BYTES  # JSON can spell one byte with six.


class Endpoint:
    def __init__(self, url: str) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        url_is_valid = self._url.scheme in ("http", "https") and self._url.host
        if not url_is_valid or not 0 <= (self._url.port or 0) <= 65535:
            raise AnetError(
                Reason.BAD_CONFIG,
                "The node's URL is not an HTTP address; write it like http://127.0.0.1:11434/v1.",
            )

    def __str__(self) -> str:
        """Return the URL without its credentials or query, which may be secret."""
        return str(self._url.copy_with(userinfo=b"", query=None))

    def cut_off(self, at_fault: str | None = None) -> AnetError:
        """The request has arrived, so it may be made again only of a model, never of an agent."""
        return AnetError(
            Reason.BACKEND_FAILED,
            f"{self} closed the connection before the answer was complete; "
            "check that it still runs, then retry the task.",
            at_fault=at_fault,
        )

    @contextlib.asynccontextmanager
    async def post(
        self, path: str, body: object, headers: Mapping[str, str], env: Mapping[str, str]
    ) -> AsyncIterator[httpx.Response]:
        url = self._url.copy_with(path=f"{self._url.path.rstrip('/')}/{path}")
        try:
            async with (
                self._client(env) as client,
                client.stream("POST", url, json=body, headers=headers) as response,
            ):
                # httpx-sse would buffer an endless line.
                response.stream = BoundedStream(response, _check_size, by_line=True)
                yield response
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
            raise self.cut_off(at_fault="node") from None
        except httpx.RequestError as error:
            raise AnetError(
                Reason.BACKEND_FAILED,
                f"{self} cannot be reached ({quote(str(error), env) or type(error).__name__}); "
                "start it, or correct the node's URL.",
                at_fault="node",
            ) from None

    def _client(self, env: Mapping[str, str]) -> httpx.AsyncClient:
        """Build a client. The TLS context is cached, so this is cheap enough for each turn."""
        try:
            return httpx.AsyncClient(
                timeout=_TIMEOUT,
                headers={"Accept-Encoding": "identity"},
                verify=_tls_context(env.get("SSL_CERT_FILE"), env.get("SSL_CERT_DIR")),
                proxy=self._proxy(env),
                trust_env=False,
                event_hooks=releasing(),
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise AnetError(
                Reason.BAD_CONFIG,
                f"The proxy or certificate settings cannot be used ({type(error).__name__}); "
                "name an http:// proxy and a readable SSL_CERT_FILE, or unset them.",
                at_fault="node",
            ) from None

    @property
    def _is_here(self) -> bool:
        try:
            address = ipaddress.ip_address(self._url.host)
        except ValueError:
            return self._url.host == "localhost"
        return address.is_loopback or address.is_unspecified

    def _proxy(self, env: Mapping[str, str]) -> str | None:
        def setting(prefix: str) -> str:
            return env.get(f"{prefix}_proxy") or env.get(f"{prefix.upper()}_PROXY", "")

        exempt = urllib.request.proxy_bypass_environment(  # type: ignore[attr-defined]
            self._url.netloc.decode(), {"no": setting("no")}
        )
        proxy = setting(self._url.scheme) or setting("all")
        if exempt or not proxy or self._is_here:
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def bearer_secret(variables: Mapping[str, str], name: str, noun: str) -> str:
    """Return a variable's value, or "", after checking that it fits into a header."""
    secret = variables.get(name, "").strip()
    if not (secret.isascii() and secret.isprintable()):
        problem = f"{name} holds characters that no {noun} has; copy it again."
        raise AnetError(Reason.BAD_CONFIG, problem)
    return secret


async def read_body(response: httpx.Response) -> str:
    body = bytearray()
    async for data in response.aiter_bytes():
        body += data
        _check_size(len(body))
    return body.decode(errors="replace")


class BoundedStream(httpx.AsyncByteStream):
    """A response's stream that gives `check` its size so far, or that of its current line."""

    def __init__(
        self, response: httpx.Response, check: Callable[[int], None], by_line: bool = False
    ) -> None:
        assert isinstance(response.stream, httpx.AsyncByteStream)
        self._stream = response.stream
        self._check = check
        self._by_line = by_line

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for data in self._stream:
            size = 0 if self._by_line and b"\n" in data else size + len(data)
            self._check(size)
            yield data

    async def aclose(self) -> None:
        await self._stream.aclose()


def _check_size(size: int) -> None:
    if size > _PAYLOAD_BYTES:
        raise AnetError(
            Reason.RESULT_TOO_LARGE,
            f"The endpoint sent over {_PAYLOAD_BYTES // limits.MIB} MiB in one piece; "
            "check that the node's URL names a model's endpoint.",
        )


@functools.cache
def _tls_context(file: str | None, folder: str | None) -> ssl.SSLContext:
    if file or folder:
        return ssl.create_default_context(cafile=file or None, capath=folder or None)
    return httpx.create_ssl_context(trust_env=False)
