"""`anet id`: this home's identities, which are the nodes that you can act as."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import Yes, with_client
from anet_tui.cli.support.output import AsJson, note, print_answer, print_json, print_table
from anet_tui.cli.support.prompts import confirm
from anet_tui.client.client import Client
from anet_tui.formatting.prune import node_deletion
from hub.protocol.errors import AnetError
from node.config.folder import NodeFolder
from node.config.selection import choose_default, chosen_default, default_identity, named_folder
from node.home import Home

app = typer.Typer(help="List, make, choose and delete this home's identities.")

IdentityName = Annotated[str, typer.Argument(metavar="NODE", help="An alias or AID in this home.")]


@app.command()
@app.command("list", hidden=True)
def ls(as_json: AsJson = False) -> None:
    """List the identities. Every node of this home is one; * marks the default."""
    home = Home.from_environment()
    default = _default(home)
    rows = [
        {
            "alias": folder.alias,
            "aid": (aid := folder.aid_if_readable()),
            "default": folder == default,
            "protected": bool(aid and folder.identity().sealed),
        }
        for folder in NodeFolder.all_in(home)
    ]
    if as_json:
        return print_json(rows)
    return print_table(
        ["IDENTITY", "AID", "PROTECTED"],
        (
            [
                f"{row['alias']} *" if row["default"] else row["alias"],
                row["aid"] or "(its key is damaged)",
                "yes" if row["protected"] else "no",
            ]
            for row in rows
        ),
        empty="No identities yet; make one with `anet id new NAME`.",
    )


@app.command()
@with_client
async def new(
    client: Client,
    name: Annotated[str, typer.Argument(help="Its alias.")],
    as_json: AsJson = False,
) -> None:
    """Make an identity: a node with no runtime, answered by hand. Prints its AID."""
    home, before = client.home, _default(client.home)
    node = await client.create_node(alias=name, runtime="manual", cwd=home.path)
    default = before or _default(home)
    # An only node is the default, and must not cease to be because a second one has come.
    if default and chosen_default(home) is None and default.aid_if_readable():
        choose_default(home, default)
    if default and default.alias == node.alias:
        note(f"{node.alias} is ready, and is the default identity.")
    else:
        note(f"{node.alias} is ready; `anet id use {node.alias}` makes it the default.")
    print_answer(as_json, node, node.aid or "")


@app.command()
def use(name: IdentityName) -> None:
    """Make an identity the default."""
    home = Home.from_environment()
    folder = named_folder(home, name)
    choose_default(home, folder)
    note(f"{folder.alias} is the default identity.")


@app.command()
@with_client
async def rm(client: Client, name: IdentityName, yes: Yes = False) -> None:
    """Delete an identity, which is to delete its node, key and chain."""
    folder = named_folder(client.home, name)
    node = folder.aid_if_readable() or folder.alias
    confirm(f"{node_deletion(await client.daemon.local_data(node))} Delete {folder.alias}?", yes)
    kept = await client.daemon.delete_node(node)
    note(f"{folder.alias} is deleted. {kept or ''}".strip())


def _default(home: Home) -> NodeFolder | None:
    try:
        return default_identity(home)
    except AnetError:
        return None
