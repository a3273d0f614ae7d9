"""A temporary sign-in to a hub."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from anet_tui.client.direct_hub import DirectHub
from hub.client.http import Connection, connection_pool
from hub.client.hub_client import HubClient
from hub.protocol.accounts.models import Login
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason

_SIGN_OUT_SECONDS = 3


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


async def first_network(hub: HubClient, wanted: str | None = None) -> str:
    """Return `wanted` if the account is in that network, or else the first that it joined."""
    networks = [network.network_id for network in await hub.accounts.networks()]
    if not networks:
        raise AnetError(Reason.NETWORK_DENIED, "You are in no network here; ask for an invite.")
    return wanted if wanted and wanted in networks else networks[0]
