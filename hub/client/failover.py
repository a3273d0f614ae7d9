"""An HTTP client for several hubs that share a database. It uses one hub until that fails."""

from typing import Any

import httpx

from hub.client.http_errors import OUTAGE_STATUSES

REPEATABLE = "anet.repeatable"
"""An extension, true on a request other than a GET that does no more when it arrives twice."""

NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)


def _prefix(address: httpx.URL) -> str:
    return f"{str(address).rstrip('/')}/"


class Failover(httpx.AsyncClient):
    """An httpx client that moves to the next hub on an outage. `base_url` is the hub in use."""

    def __init__(self, addresses: list[httpx.URL], **options: Any) -> None:
        super().__init__(base_url=addresses[0], **options)
        self._hubs = list(map(_prefix, addresses))

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        """Try each hub once, but stop if an unrepeatable request may have taken effect."""
        repeatable = request.method == "GET" or request.extensions.get(REPEATABLE)
        url = str(request.url)
        first = max((hub for hub in self._hubs if url.startswith(hub)), key=len)
        at = self._hubs.index(first)
        in_turn = self._hubs[at:] + self._hubs[:at]
        failure: httpx.Response | httpx.TransportError | None = None
        for hub, following in zip(in_turn, [*in_turn[1:], first], strict=True):
            request.url = httpx.URL(hub + url.removeprefix(first))
            request.headers["Host"] = request.url.netloc.decode()
            outcome = await self._try(request, options)
            if isinstance(outcome, httpx.Response) and outcome.status_code not in OUTAGE_STATUSES:
                return outcome
            if _prefix(self.base_url) == hub:  # Unless another request has moved on already.
                self.base_url = httpx.URL(following)
            # The caller must not hear that it was never sent, if once it was.
            if failure is None or isinstance(failure, NEVER_SENT):
                failure = outcome
            if not (repeatable or isinstance(outcome, NEVER_SENT)):
                break
        assert failure is not None
        if isinstance(failure, httpx.TransportError):
            raise failure
        return failure

    async def _try(
        self, request: httpx.Request, options: dict[str, Any]
    ) -> httpx.Response | httpx.TransportError:
        try:
            response = await super().send(request, **options)
            if response.status_code in OUTAGE_STATUSES:
                await response.aread()  # Which frees a stream's connection.
        except httpx.TransportError as error:
            return error
        return response

    @property
    def addresses(self) -> str:
        return ",".join(hub.rstrip("/") for hub in self._hubs)
