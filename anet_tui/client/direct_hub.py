"""A hub named by its address and a token, for use without a home or a daemon."""

import os
from dataclasses import dataclass, field

import httpx
from pydantic import TypeAdapter, ValidationError

from anet_tui.settings import HubUrls
from hub.client.tls import fetch_certificate
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.work import RUN_TOKEN
from node.local_address import is_loopback


def in_the_clear(urls: str) -> bool:
    addresses = map(httpx.URL, urls.split(","))
    return any(each.scheme == "http" and not is_loopback(each.host) for each in addresses)


@dataclass(frozen=True)
class DirectHub:
    """A hub's address and token, kept together so that neither is mixed with a home's."""

    url: str
    token: str = field(default="", repr=False)
    certificate: str | None = None

    @classmethod
    def at(
        cls, url: str, token: str = "", fingerprint: str | None = None, plain_http: bool = False
    ) -> "DirectHub":
        """Validate the address. With a fingerprint, block while fetching the certificate."""
        try:
            url = TypeAdapter(HubUrls).validate_python(url)
        except ValidationError:  # Not quoted back: it may be a token in the wrong variable.
            raise _bad("The hub's address should look like https://hub.example:9200.") from None
        if fingerprint and any(each.startswith("http:") for each in url.split(",")):
            raise _bad("A fingerprint needs an https:// address; correct one of the two.")
        if in_the_clear(url) and not plain_http:
            raise _bad(
                f"The token would reach {url} in the clear; use https://, or on a private "
                "network set ANET_PLAIN_HTTP=1."
            )
        return cls(url, token.strip(), fetch_certificate(url, fingerprint) if fingerprint else None)

    @classmethod
    def from_environment(cls) -> "DirectHub | None":
        """Return the hub in ANET_HUB, or None if unset. An empty value, as in CI, is an error."""
        if (url := os.environ.get("ANET_HUB")) is None:
            return None
        if not url.strip():
            raise _bad("ANET_HUB is empty; give it the hub's address, or unset it to use the home.")
        token = os.environ.get("ANET_TOKEN", "").strip()
        if not token or token.startswith(RUN_TOKEN):  # An agent's is for its own hub alone.
            raise AnetError(
                Reason.UNAUTHORIZED,
                "ANET_HUB needs that hub's token in ANET_TOKEN; `anet token create` makes one.",
            )
        fingerprint = os.environ.get("ANET_FINGERPRINT", "").strip()
        return cls.at(url, token, fingerprint, os.environ.get("ANET_PLAIN_HTTP") == "1")


def _bad(message: str) -> AnetError:
    return AnetError(Reason.BAD_CONFIG, message)
