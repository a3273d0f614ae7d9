"""`anet identity`: one identity's key."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.cli.support.common import Yes, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_text
from anet_tui.cli.support.prompts import ask_secret, confirm_as_operator
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import local_time
from hub.protocol.base import build
from hub.protocol.identity.signing import Keys
from node.config.folder import NodeFolder
from node.config.selection import current_identity, named_folder
from node.home import Home
from node.home_files import read_model
from node.identity.recovery import (
    Protect,
    Recover,
    RecoveryFile,
    Rotate,
    protected_already,
    unprotected,
)

app = typer.Typer(help="Protect, rotate and recover an identity's key.")


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show the identity's AID and keys, and whether a passphrase protects it."""
    folder = current_identity(Home.from_environment())
    identity = folder.identity()
    keys = Keys(identity.key_log)
    if as_json:
        return print_json(
            {
                "alias": folder.alias,
                "aid": keys.aid,
                "key": keys.current,
                "protected": identity.sealed is not None,
                "recovery_file": str(folder.recovery_file) if identity.sealed else None,
                "key_log": keys.log.model_dump(mode="json"),
            }
        )
    lines = [f"Identity  {folder.alias}", f"AID       {keys.aid}", f"Key       #{keys.current}"]
    for rotation in keys.log.rotations:
        when = local_time(datetime.fromtimestamp(rotation.at, UTC))
        how = ", in an emergency" if rotation.emergency else ""
        lines.append(f"Rotated   to #{rotation.seq} at {when}{how}")
    if identity.sealed:
        lines.append(f"Recovery  protected, in {folder.recovery_file}")
    else:
        lines.append("Recovery  unprotected: whoever copies this home can take the identity over.")
        lines.append("          `anet identity protect` puts it under a passphrase.")
    return print_text("\n".join(lines))


@app.command()
@with_client
async def protect(client: Client, yes: Yes = False) -> None:
    """Put the recovery secret under a passphrase, typed unseen or given on stdin."""
    folder = current_identity(client.home)
    if (identity := folder.identity()).sealed:
        raise protected_already(folder.alias)
    confirm_as_operator(f"Protect {folder.alias}? A forgotten passphrase cannot be reset.", yes)
    order = build(Protect, passphrase=ask_secret("Passphrase", new=True))
    await client.daemon.protect(identity.aid, order)
    note(f"{folder.alias} is protected. {_keep_a_copy(folder)}")


@app.command()
@with_client
async def rotate(
    client: Client,
    emergency: Annotated[
        bool,
        typer.Option(
            "--emergency", help="The key is stolen: no grace, open tasks end, a new token."
        ),
    ] = False,
    new_recovery: Annotated[
        bool, typer.Option("--new-recovery", help="Replace the recovery secret and passphrase too.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Replace the key. The AID stays, and earlier receipts still verify."""
    folder = current_identity(client.home)
    if not (identity := folder.identity()).sealed:
        raise unprotected(folder.alias)
    ending = ", and end its open tasks" if emergency else ""
    confirm_as_operator(f"Replace the key of {folder.alias}{ending}?", yes)
    passphrase = ask_secret("Passphrase")
    new = ask_secret("New passphrase", new=True) if new_recovery else None
    order = build(Rotate, passphrase=passphrase, emergency=emergency, new_passphrase=new)
    try:
        await client.daemon.rotate(identity.aid, order)
    finally:  # Even if only the telling of it failed, the old copy is now worthless.
        if folder.identity().sealed != identity.sealed:
            note(f"Earlier copies of the recovery file no longer work. {_keep_a_copy(folder)}")
    grace = "is void, and so is the old token" if emergency else "stays valid for an hour"
    note(f"{folder.alias} has key #{folder.identity().signer().key_number}; the old one {grace}.")


@app.command()
@with_client
async def recover(
    client: Client,
    file: Annotated[Path, typer.Argument(help="A copy of the identity's recovery.anetrec.")],
    name: Annotated[
        str | None, typer.Option(help="Its alias, if the hub no longer has the node.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Take an identity back after its key was lost or stolen. Prints its AID."""
    recovery = read_model(file, RecoveryFile)
    aid = Keys(recovery.key_log).aid
    question = f"Take {recovery.alias} ({aid}) back here, void its key and end its open tasks?"
    confirm_as_operator(safe_line(question), yes)
    before = NodeFolder.all_in(client.home)
    order = build(Recover, file=recovery, passphrase=ask_secret("Passphrase"), alias=name)
    await client.daemon.recover(order)
    folder = named_folder(client.home, aid)
    note(f"{folder.alias} is back, with key #{folder.identity().signer().key_number}.")
    if folder not in before:
        note(
            f"Check its runtime in {folder.config_file}, its peers and its card: "
            "the recovery file holds none of them."
        )
    print_text(aid)


def _keep_a_copy(folder: NodeFolder) -> str:
    return (
        f"Copy {folder.recovery_file} off this machine: with it and the passphrase, "
        "`anet identity recover` takes the identity back."
    )
