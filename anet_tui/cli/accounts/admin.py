"""`anet hub admin`: the hub's accounts."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import Yes, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table, print_text
from anet_tui.cli.support.prompts import confirm, confirm_as_operator
from anet_tui.client.client import Client
from anet_tui.formatting.values import account_state, counted
from hub.protocol.accounts.storage import quota_in, quota_text, size_text

app = typer.Typer(help="The hub's accounts and their quotas, for its admin.")

UserName = Annotated[str, typer.Argument(metavar="USER", help="A name, or a user id.")]
Size = Annotated[str, typer.Argument(metavar="SIZE", help="Such as 500M or 10G, or `none`.")]


@app.command()
@with_client
async def users(client: Client, as_json: AsJson = False) -> None:
    """List the hub's accounts, with what each stores."""
    found = await client.hub.accounts.all()
    if as_json:
        return print_json(found.accounts)
    rows = (
        [a.username, account_state(a), a.nodes, size_text(a.used), quota_text(a.quota), a.sponsor]
        for a in found.accounts
    )
    print_table(["USER", "STATE", "NODES", "STORED", "QUOTA", "SPONSOR"], rows)
    return note(f"Default quota: {quota_text(found.default_quota)}.")


@app.command()
@with_client
async def quota(client: Client, user: UserName, size: Size, yes: Yes = False) -> None:
    """Set an account's storage quota. The size `default` takes that back."""
    wanted = quota_in(size)
    confirm_as_operator(f"Set the quota of {user} to {size}?", yes)
    account = await client.hub.accounts.set_quota(user, wanted)
    note(f"{account.username} stores {account.text}.")


@app.command("default-quota")
@with_client
async def default_quota(client: Client, size: Size, yes: Yes = False) -> None:
    """Set the quota of every account that has none of its own, except the admin's."""
    wanted = quota_in(size)
    confirm_as_operator(f"Set the default quota to {size}?", yes)
    await client.hub.accounts.set_default_quota(wanted)
    note(f"Default quota: {quota_text((await client.hub.accounts.all()).default_quota)}.")


@app.command()
@with_client
async def disable(client: Client, user: UserName, yes: Yes = False) -> None:
    """Shut an account out at once, with its machines, nodes and schedules. Nothing is deleted."""
    confirm(f"Disable {user}, with their machines, nodes and schedules?", yes)
    name = (await client.hub.accounts.disable(user)).username
    note(f"{name} is disabled; `anet hub admin enable {name}` undoes that.")


@app.command()
@with_client
async def enable(client: Client, user: UserName, yes: Yes = False) -> None:
    """Let a disabled account back in, with the tokens that it had."""
    confirm_as_operator(f"Enable {user}, with all their tokens?", yes)
    note(f"{(await client.hub.accounts.enable(user)).username} is enabled.")


@app.command()
@with_client
async def delete(client: Client, user: UserName, yes: Yes = False) -> None:
    """Delete an account for good, with its nodes and all that it has sent."""
    confirm(f"Delete {user} for good, with their nodes, tasks, messages and files?", yes)
    account = await client.hub.accounts.delete(user)
    nodes = counted(account.nodes, "node")
    note(f"Deleted {account.username}, who had {nodes} and stored {size_text(account.used)}.")


@app.command("assign-aid")
@with_client
async def assign_aid(
    client: Client,
    aid: Annotated[str, typer.Argument(metavar="AID", help="Of a node that was deleted.")],
    user: UserName,
    yes: Yes = False,
) -> None:
    """Give a deleted node's AID to another account, which also needs its key."""
    confirm_as_operator(f"Give {aid} to {user}, with its credit and its standing with peers?", yes)
    await client.hub.accounts.assign_aid(aid, user)
    note(f"{user} can enrol that node; on its machine, `anet doctor` says what to run.")


@app.command("reset-user")
@with_client
async def reset_user(
    client: Client,
    name: Annotated[str | None, typer.Argument(metavar="[USER]")] = None,
    username: Annotated[str | None, typer.Option(help="The same as USER.")] = None,
    yes: Yes = False,
) -> None:
    """Print a new password for a user, and sign them out everywhere. Only on the hub's machine."""
    if not (name := name or username):
        raise typer.BadParameter("Name the user, as in `anet hub admin reset-user admin`.")
    confirm_as_operator(f"Reset the password of {name}, and sign them out everywhere?", yes)
    password = await client.daemon.reset_user(name)
    note(f"The new password of {name}, which `anet passwd` changes:")
    print_text(password)
