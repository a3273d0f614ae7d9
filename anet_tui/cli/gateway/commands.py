"""`anet gateway`."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from anet_tui.cli.support.common import Yes, call_client, given, with_client
from anet_tui.cli.support.output import AsJson, Exit, note, print_json, print_text
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.client.client import Client
from anet_tui.daemon.launcher import start_daemon
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from hub.protocol.agent_url.address import SECRET_VARIABLE
from node.gateway.settings import GatewayStatus
from node.home import Home

app = typer.Typer(help="Give this machine's nodes agent:// addresses.")


class Mode(StrEnum):
    PRIVATE = "private"
    PROTECTED = "protected"
    PUBLIC = "public"


@app.command()
def start(
    port: Annotated[int | None, typer.Option(help="By default 8686, or a free one.")] = None,
    host: Annotated[str | None, typer.Option(help="Where it listens; by default loopback.")] = None,
    name: Annotated[str | None, typer.Option(help="The host name in its direct address.")] = None,
    access: Annotated[
        Mode | None, typer.Option(help="What needs no token; by default `private`.")
    ] = None,
    relay: Annotated[
        str | None,
        typer.Option(
            metavar="relay.DOMAIN", help=f"Dial out to it, with any secret in {SECRET_VARIABLE}."
        ),
    ] = None,
    no_relay: Annotated[bool, typer.Option("--no-relay", help="Leave the relay.")] = False,
    allow_plain: Annotated[
        bool | None,
        typer.Option(
            "--allow-plain/--no-allow-plain",
            help="Serve clients on other machines that cannot encrypt, such as agc.",
            show_default=False,
        ),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Turn the gateway on, or change it. What is not given stays as it was last."""
    if relay is not None and no_relay:
        raise typer.BadParameter("Give --relay or --no-relay, not both.")
    if access is Mode.PUBLIC:
        confirm_as_operator("Let anyone who reaches it send tasks, as inbound policies allow?", yes)
    changes = given(port=port, host=host, name=name, access=access, allow_plain=allow_plain)
    if relay is not None or no_relay:
        changes["relay"] = relay
    if relay and SECRET_VARIABLE in os.environ:
        changes["relay_secret"] = os.environ[SECRET_VARIABLE] or None
    if start_daemon(Home.from_environment(), persistent=True):
        note("anet is up; `anet down` stops it.")

    async def turn_on(client: Client) -> None:
        started = await client.daemon.gateway.start(**changes)
        await _show(client, started, as_json)
        if not (started.device or started.clients or started.access == "public"):
            note("Nobody is let in yet; run `anet auth -n NAME` for a token, or `anet pair`.")

    call_client(turn_on)


@app.command()
@with_client
async def stop(client: Client) -> None:
    """Turn it off. Open prompts are canceled; tokens and the address stay valid."""
    await client.daemon.gateway.stop()
    note("The gateway is off.")


@app.command()
@with_client
async def status(client: Client, as_json: AsJson = False) -> None:
    """Show the gateway and each node's address. Exits 1 if it is off."""
    found = await client.daemon.gateway.status()
    await _show(client, found, as_json)
    raise typer.Exit(Exit.DONE if found.on else Exit.FAILED)


async def _show(client: Client, found: GatewayStatus, as_json: bool) -> None:
    aliases = [node["alias"] for node in (await client.daemon.status())["nodes"] if found.on]
    agents = {alias: found.address_of(alias) for alias in aliases}
    if as_json:
        print_json(found.model_dump(mode="json", exclude={"pairing"}) | {"agents": agents})
    elif found.on:
        facts = {
            "Gateway": f"on, {found.access}, {counted(found.connections, 'connection')}",
            "Listens": f"{found.host}, port {found.port}",
            "Relay": found.relay and _relay(found),
            "Device": found.device and found.device.name,
            "Address": found.address,
        }
        lines = [f"{name:<8} {safe_line(fact)}" for name, fact in facts.items() if fact]
        print_text("\n".join([*lines, *(f"         {url}" for url in agents.values())]))
    else:
        print_text("The gateway is off; `anet gateway start` turns it on.")
    if found.problem:
        note(safe_line(found.problem))


def _relay(found: GatewayStatus) -> str:
    state = "connected" if found.relay_connected else "not connected"
    return (
        f"{found.relay}, {state}, {'plain clients too' if found.allow_plain else 'encrypted only'}"
    )
