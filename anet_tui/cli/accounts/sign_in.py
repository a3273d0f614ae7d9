"""Connects to a hub and signs this home in, for `join`, `login` and `register`."""

import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from anet_tui.cli.support.common import call_client
from anet_tui.cli.support.output import note
from anet_tui.cli.support.prompts import confirm
from anet_tui.cli.support.run_async import run_interruptibly
from anet_tui.client.client import Client
from anet_tui.client.direct_hub import in_the_clear
from anet_tui.daemon.launcher import start_daemon, stop_daemon
from anet_tui.daemon.lock import lock_holder
from anet_tui.formatting.values import counted
from anet_tui.settings import HomeConfig, ServerConfig
from hub.client.http import Connection, connection_pool
from hub.client.hub_client import HubClient
from hub.client.tls import fetch_certificate
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from node.config.folder import NodeFolder
from node.home import Home

HubOption = Annotated[str | None, typer.Option("--hub", help="Another hub than this home's.")]
Fingerprint = Annotated[str | None, typer.Option(help="Of the hub's self-signed certificate.")]
PlainHttp = Annotated[
    bool, typer.Option("--plain-http", help="Accept that tokens cross the network in the clear.")
]
UsernameOption = Annotated[str | None, typer.Option(help="Asked for if left out.")]

Credentials = tuple[str, str | None]
"""A token, and the network to use it in."""


@dataclass(frozen=True)
class Destination:
    url: str | None
    fingerprint: str | None = None
    plain_http: bool = False
    yes: bool = False


def sign_in(to: Destination, obtain: Callable[[HubClient], Awaitable[Credentials]]) -> Home:
    """Get a token with `obtain` and store it. No setting changes until the hub has issued one."""
    home = Home.from_environment()
    home.create()
    config = HomeConfig.read(home)
    url = None if to.url and is_own_hub(home, to.url) else build(HomeConfig, hub=to.url).hub
    moving = url not in (None, config.remote_hub)
    certificate = None if moving else config.certificate
    if url and to.fingerprint:
        certificate = fetch_certificate(url, to.fingerprint)
    if url and moving:
        _check_move(home, url, to)

    async def exchange() -> None:
        async with _anonymous(home, url, certificate) as hub:
            token, network_id = await obtain(hub)
            restart = (moving or certificate != config.certificate) and stop_daemon(home)
            place = {"hub": url, "own_hub": None} if moving else {}
            HomeConfig.update(
                home, token=token, network_id=network_id, certificate=certificate, **place
            )
            if restart:
                start_daemon(home, persistent=True)
            if network_id:
                me = await using_token(hub, token, network_id).whoami()
                note(f"Signed in as {me.username}, {me.role} of {me.network}.")

    run_interruptibly(exchange)
    if os.environ.get("ANET_TOKEN"):
        note("ANET_TOKEN is set in this shell, and commands use that instead.")
    return home


def is_own_hub(home: Home, url: str) -> bool:
    """Return whether `url` is this home's running hub.

    While the daemon is down, anything may use its port, such as a tunnel to another hub.
    """
    if HomeConfig.read(home).remote_hub or lock_holder(home) is None:
        return False
    return ServerConfig.read(home).answers_at(str(build(HomeConfig, hub=url).hub))


def using_token(hub: HubClient, token: str, network_id: str | None = None) -> HubClient:
    return HubClient(replace(hub.connection, token=token, network_id=network_id))


def _check_move(home: Home, url: str, to: Destination) -> None:
    if in_the_clear(url) and not to.plain_http:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{url} has no TLS, so your token would cross the network in the clear; start that hub "
            "with `anet up --tls`, or on a private network add --plain-http.",
        )
    losses = []
    if nodes := len(NodeFolder.all_in(home)):
        losses.append(
            f"Its {counted(nodes, 'node')} would move too; running tasks are interrupted, and "
            "queued ones stay with the old hub."
        )
    if lock_holder(home) and (dependents := call_client(lambda client: client.daemon.dependents())):
        losses.append(f"Its daemon now serves {', '.join(dependents)}.")
    if losses:
        confirm(f"Move this machine to {url}? {' '.join(losses)}", to.yes)


@contextlib.asynccontextmanager
async def _anonymous(
    home: Home, url: str | None, certificate: str | None
) -> AsyncIterator[HubClient]:
    if url:
        async with connection_pool(url, certificate) as pool:
            yield HubClient(Connection(pool, ""))
    else:
        async with Client.open(home) as client:
            yield using_token(client.hub, "")
