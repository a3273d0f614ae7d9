"""A hub named by its address, and a temporary sign-in to it. Neither needs a home or a daemon."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import httpx
from pydantic import TypeAdapter, ValidationError

from anet_tui.settings import HubUrls
from hub.client.http import Connection, connection_pool
from hub.client.hub_client import HubClient
from hub.client.tls import fetch_certificate
from hub.protocol.accounts.models import Login
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.work import RUN_TOKEN
from node.local_address import is_loopback

_SIGN_OUT_SECONDS = 3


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


class HubSession:
    """A hub session. A token obtained by password stays in memory and is revoked at sign-out."""

    def __init__(self, hub: DirectHub, issued: bool = False) -> None:
        self.token = hub.token
        self.issued = issued
        """Whether the token was made for this visit, and so ends with it."""
        self._hub = hub

    async def sign_in(self, username: str, secret: str) -> None:
        """Sign in and require a network. `secret` is the password or, without a name, a token."""
        await self.sign_out()
        async with self._holding("") as hub:
            if username:
                login = await hub.accounts.login(build(Login, username=username, password=secret))
            self.token, self.issued = (login.token, True) if username else (secret.strip(), False)
            await first_network(HubClient(Connection(hub.connection.pool, self.token)))

    async def sign_out(self) -> None:
        if self.issued:
            with contextlib.suppress(AnetError, TimeoutError):  # Nobody else has seen the token.
                async with asyncio.timeout(_SIGN_OUT_SECONDS), self._holding(self.token) as hub:
                    await hub.accounts.logout()
            self.issued = False

    @contextlib.asynccontextmanager
    async def _holding(self, token: str) -> AsyncIterator[HubClient]:
        async with connection_pool(self._hub.url, self._hub.certificate) as pool:
            yield HubClient(Connection(pool, token))


async def network_ids(hub: HubClient) -> list[str]:
    return [network.network_id for network in await hub.accounts.networks()]


async def first_network(hub: HubClient, wanted: str | None = None) -> str:
    """Return `wanted` if the account is in that network, or else the first that it joined."""
    networks = await network_ids(hub)
    if not networks:
        raise AnetError(Reason.NETWORK_DENIED, "You are in no network here; ask for an invite.")
    return wanted if wanted and wanted in networks else networks[0]
