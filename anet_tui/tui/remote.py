"""The control room on a hub elsewhere, with no daemon of its own, and its sign-in form."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from anet_tui.client.client import Client
from anet_tui.client.direct_hub import DirectHub, HubSession, first_network, in_the_clear
from anet_tui.settings import HomeConfig
from anet_tui.tui.app import ControlRoom
from anet_tui.tui.dialogs.form import FieldsForm
from anet_tui.tui.input.access import REMOTE
from anet_tui.tui.input.actions import view_action
from anet_tui.tui.terminal import run_in_terminal
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.room import Room
from hub.protocol.errors import AnetError, Reason
from node.home import Home


class SignIn(FieldsForm):
    def __init__(self, room: Room, url: str, sign_in: Callable[[str, str], Awaitable[None]]):
        self._username, self._secret = Field(id="username"), Field(id="secret")
        self._secret.password = True
        text = (
            f"The hub is {url}.\nTo use a token, leave the name empty and give it as the password."
        )
        fields = [("Username", self._username), ("Password", self._secret)]
        super().__init__(room, "Sign in", text, fields)
        self._sign_in = sign_in

    async def request(self) -> None:
        username = self.typed(["secret"])["username"]
        secret, self._secret.value = self._secret.value, ""
        await self._sign_in(username, secret)

    @view_action("enter", "sign in", "Sign in")
    def confirm(self) -> None:
        if self.focused is self._username and not self._secret.value:
            self.set_focus(self._secret)
        else:
            self.submit()

    @view_action("escape ctrl+c", "quit", "Quit", essential=True)
    def give_up(self) -> None:
        self.app.exit()


class RemoteRoom:
    """Connects a control room to a hub, and asks the person to sign in if there is no token."""

    def __init__(self, hub: DirectHub) -> None:
        self._hub = hub
        self.session = HubSession(hub)

    @contextlib.asynccontextmanager
    async def connect(self, room: Room) -> AsyncIterator[Client]:
        async with Client.open(self._hub) as client:
            signed_in = asyncio.Event()

            async def sign_in(username: str, secret: str) -> None:
                await self.session.sign_in(username, secret)
                client.direct = replace(self._hub, token=self.session.token)
                await client.reconnect()
                await _choose_network(client)
                signed_in.set()

            if self._hub.token:
                await _choose_network(client)
            else:
                await room.app.push_screen(SignIn(room, self._hub.url, sign_in))
                await signed_in.wait()
            yield client


async def _choose_network(client: Client) -> None:
    if (network_id := await first_network(client.hub, client.network_id)) != client.network_id:
        await client.use_network(network_id)


def open_remote(
    url: str | None,
    fingerprint: str | None = None,
    plain_http: bool = False,
    readonly: bool = False,
) -> None:
    """Run the control room on the hub at `url` or, without one, the hub in ANET_HUB."""
    home = None if "ANET_HUB" in os.environ else Home.from_environment()
    home = home if home and home.path.is_dir() else None
    visit = RemoteRoom(_destination(url, fingerprint, plain_http, home))
    try:
        run_in_terminal(ControlRoom(home, replace(REMOTE, readonly=readonly), visit.connect))
    finally:
        asyncio.run(visit.session.sign_out())


def _destination(
    url: str | None, fingerprint: str | None, plain_http: bool, home: Home | None
) -> DirectHub:
    """Choose the hub to connect to. Use a known token only for the hub that it belongs to."""
    known = DirectHub.from_environment()
    if home and (config := HomeConfig.read(home)).remote_hub:
        known = DirectHub(config.remote_hub, config.token or "", config.certificate)
    if url is None:
        assert known
        return known
    hub = DirectHub.at(url, "", fingerprint, plain_http=True)
    if known and known.url == hub.url:
        return replace(known, certificate=hub.certificate or known.certificate)
    if in_the_clear(hub.url) and not plain_http:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{hub.url} has no TLS, so your password would cross the network in the clear; use "
            "https://, or on a private network add --plain-http.",
        )
    return hub
