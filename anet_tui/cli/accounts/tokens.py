"""`anet token`."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import not_blank, with_client
from anet_tui.cli.support.output import AsJson, note, print_answer, print_json, print_table
from anet_tui.client.client import Client
from anet_tui.formatting.values import age
from hub.protocol.accounts.models import NewSendToken, NewToken
from hub.protocol.base import build

app = typer.Typer(help="List, create and revoke your tokens.")


@app.command()
@with_client
async def ls(client: Client, as_json: AsJson = False) -> None:
    """List your tokens; * marks the one in use."""
    tokens = await client.hub.accounts.tokens()
    if as_json:
        return print_json(tokens)
    return print_table(
        ["", "TOKEN", "SCOPE", "NETWORK", "AGE", "USED", "NAME"],
        (
            [
                *("*" * t.current, t.token_id, f"send to {t.send_to}" if t.send_to else t.scope),
                *(t.network_id or "all", age(t.created_at)),
                *(age(t.last_used_at) if t.last_used_at else "never", t.name),
            ]
            for t in tokens
        ),
    )


@app.command()
@with_client
async def create(
    client: Client,
    name: Annotated[str | None, typer.Argument(help="Optional with --send-to.")] = None,
    send_to: Annotated[
        str | None,
        typer.Option(metavar="NODE", help="It can only send there, and follow what it sent."),
    ] = None,
    worker: Annotated[
        bool, typer.Option("--worker", help="For an outside worker whose alias is NAME.")
    ] = False,
    all_networks: Annotated[
        bool, typer.Option("--all-networks", help="Reach your whole account, not this network.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print a new token for a script, once."""
    if send_to is not None and (worker or all_networks):
        raise typer.BadParameter("--send-to goes with neither --worker nor --all-networks.")
    if name is None and send_to is None:
        raise typer.BadParameter("Give the token a NAME, by which you will know it later.")
    name = "script" if name is None else name
    if worker and all_networks:
        raise typer.BadParameter("A worker belongs to one network; drop --all-networks.")
    accounts, network_id = client.hub.accounts, (await client.hub.whoami()).network_id
    token_id: str | None
    if send_to is not None:
        sender = build(NewSendToken, name=name, network_id=network_id, node=send_to)
        token_id, secret = await accounts.create_send_token(sender)
    elif worker:
        token_id, secret = None, await accounts.create_worker_token(network_id, name)
    else:
        new = build(NewToken, name=name, network_id=None if all_networks else network_id)
        token_id, secret = await accounts.create_token(new)
    print_answer(as_json, {"id": token_id, "token": secret}, secret)
    note("It is not shown again; `anet token revoke` ends it.")


@app.command()
@with_client
async def revoke(
    client: Client, token_id: Annotated[str, typer.Argument(metavar="ID", callback=not_blank)]
) -> None:
    """Revoke a token, and close the streams that it has open."""
    await client.hub.accounts.revoke_token(token_id)
    note("The token is revoked.")
