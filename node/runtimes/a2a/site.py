"""An A2A agent's URL and HTTP client, with rules for where its token may be sent."""

from collections.abc import Mapping

import httpx

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from node.config.models import NodeConfig
from node.runtimes.support.endpoint import BoundedStream, Endpoint, bearer_secret

TOKEN_VARIABLE = "A2A_TOKEN"

_CARD_PATH = "/.well-known/agent-card.json"
_RESPONSE_BYTES = 4 * limits.FILE_BYTES


class Site(Endpoint):
    def __init__(self, url: str, token: str = "") -> None:
        try:
            super().__init__(url)
        except AnetError:
            raise AnetError(
                Reason.BAD_CONFIG,
                "The agent's URL is not an HTTP address; write it like https://agent.example/a2a.",
            ) from None
        self._token = token
        self.login_advice = f"check {TOKEN_VARIABLE} in the node's env"

    @property
    def card_url(self) -> httpx.URL:
        path = self._url.path.rstrip("/")
        return self._url.copy_with(path=path if path.endswith(".json") else path + _CARD_PATH)

    def named_by_card(self, url: str) -> "Site":
        """Return a card's site. The token stays at its origin; no remote card reaches loopback."""
        named = Site(url)
        if named._origin == self._origin:
            named._token = self._token
        elif named._is_here and not self._is_here:
            raise AnetError(
                Reason.BACKEND_FAILED,
                f"The card of {self} names {named}, which is on this machine; "
                "have its owner put the agent's public address there.",
            )
        else:
            named.login_advice = (
                f"the card names that address, and {TOKEN_VARIABLE} goes only to the origin of "
                "the node's URL; if you trust it, make it the node's URL"
            )
        return named

    def http(self, env: Mapping[str, str]) -> httpx.AsyncClient:
        """Return a client with the token and a response size limit. It follows no redirects."""
        client = self._client(env)
        client.event_hooks["response"].append(_bound)
        if self._token:
            client.headers["Authorization"] = f"Bearer {self._token}"
        return client

    @property
    def _origin(self) -> tuple[str, str, int | None]:
        return self._url.scheme, self._url.host, self._url.port


def site_of(config: NodeConfig) -> Site:
    return Site(config.url or "", bearer_secret(config.variables, TOKEN_VARIABLE, "token"))


async def _bound(response: httpx.Response) -> None:
    """Limit a response's size, which the SDK does not, and reject compressed ones."""
    if response.headers.get("content-encoding", "identity") != "identity":
        raise AnetError(
            Reason.INVALID_OUTPUT,
            "The agent compressed its answer though asked not to; have its owner turn that off.",
        )
    response.stream = BoundedStream(response, _check_size)


def _check_size(size: int) -> None:
    if size > _RESPONSE_BYTES:
        raise AnetError(
            Reason.RESULT_TOO_LARGE,
            f"The agent sent over {_RESPONSE_BYTES // limits.MIB} MiB in one response; "
            "ask it for less.",
        )
