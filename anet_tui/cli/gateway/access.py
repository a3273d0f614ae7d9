"""`anet pair`, `unbind`, `auth`, `auths` and `revoke`: access to the gateway."""

import shlex
from datetime import UTC, datetime
from typing import Annotated

import typer

from anet_tui.cli.support.common import not_blank, with_client
from anet_tui.cli.support.output import AsJson, note, print_answer, print_json, print_table
from anet_tui.client.client import Client
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from node.gateway.settings import AuthorizedClient, NewClient


@with_client
async def pair(client: Client, as_json: AsJson = False) -> None:
    """Print a code with which one device of yours gets all rights at the gateway."""
    pairing = await client.daemon.gateway.pair()
    address = (await client.daemon.gateway.status()).address or ""
    print_answer(as_json, pairing.model_dump(mode="json") | {"address": address}, pairing.code)
    note(f"Within 5 minutes, run on the device: anet ask {shlex.quote(address)} --bind CODE")


@with_client
async def unbind(client: Client) -> None:
    """Shut the paired device out, and end its connections."""
    await client.daemon.gateway.unbind()
    note("No device is bound now.")


@with_client
async def auth(
    client: Client,
    name: Annotated[str, typer.Option("--name", "-n", help="Whom it is for.")],
    agents: Annotated[
        list[str] | None, typer.Option("--agents", "-a", metavar="A,B", help="By default, all.")
    ] = None,
    methods: Annotated[
        list[str] | None, typer.Option("--methods", "-m", metavar="A,B", help="By default, all.")
    ] = None,
    system: Annotated[
        bool, typer.Option("--system", help="Let it read the agents' working directories.")
    ] = False,
    days: Annotated[
        float, typer.Option("--expires", "-e", metavar="DAYS", help="How long it lasts.")
    ] = 30,
    as_json: AsJson = False,
) -> None:
    """Print a token for the gateway, once. Its holder's prompts run without approval."""
    scope = {"agents": _listed(agents, "--agents"), "methods": _listed(methods, "--methods")}
    new = build(NewClient, name=name, sys=system, days=days, **scope)
    issued = await client.daemon.gateway.authorize(new)
    print_answer(as_json, {"id": issued.id, "token": issued.token}, issued.token)
    reach = ", ".join(issued.agents) or "every node of this machine"
    note(f"It admits {issued.name} to {reach}; `anet revoke {issued.id}` ends it.")
    status = await client.daemon.gateway.status()
    if url := status.address_of(issued.agents[0] if len(issued.agents) == 1 else ""):
        note(f"They store it with: anet ask {shlex.quote(url)} --login")
    else:
        note("The gateway is off; `anet gateway start` turns it on, and prints the addresses.")


@with_client
async def auths(client: Client, as_json: AsJson = False) -> None:
    """List the gateway's authorized clients."""
    clients = (await client.daemon.gateway.status()).clients
    if as_json:
        print_json(clients)
    elif clients:
        print_table(["ID", "NAME", "EXPIRES", "SYSTEM", "AGENTS", "METHODS"], map(_row, clients))
    else:
        note("No client is authorized; `anet auth -n NAME` adds one.")


@with_client
async def revoke(
    client: Client, holder: Annotated[str, typer.Argument(metavar="ID", callback=not_blank)]
) -> None:
    """Revoke a gateway token, and end its connections and running prompts."""
    await client.daemon.gateway.revoke(holder)
    note(f"{holder} is revoked.")


def _listed(options: list[str] | None, option: str) -> list[str]:
    names = list(filter(None, map(str.strip, ",".join(options or []).split(","))))
    if options and not names:  # An unset shell variable must not mean everything.
        raise AnetError(Reason.INVALID_INPUT, f"{option} is empty; name some, or leave it out.")
    return names


def _row(client: AuthorizedClient) -> list[str]:
    live = client.expires_at > datetime.now(UTC)
    expires = f"{client.expires_at.astimezone():%Y-%m-%d %H:%M}" if live else "expired"
    scope = (",".join(names) or "all" for names in (client.agents, client.methods))
    return [client.id, client.name, expires, "yes" if client.sys else "no", *scope]
