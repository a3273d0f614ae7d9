"""`anet network`."""

from typing import Annotated

import typer

from anet_tui.cli.accounts import machines
from anet_tui.cli.support.common import Limit, Yes, not_blank, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table, print_text
from anet_tui.cli.support.prompts import confirm
from anet_tui.client.client import Client
from anet_tui.formatting.values import age, local_time
from hub.client.pages import pages
from hub.protocol.accounts.models import (
    AuditFilter,
    Member,
    Network,
    NetworkChange,
    NewNetwork,
    Role,
)
from hub.protocol.base import build, name_key
from hub.protocol.errors import AnetError, Reason

app = typer.Typer(help="Networks, their members, invites and the audit log.")

NetworkName = Annotated[
    str, typer.Argument(metavar="NETWORK", callback=not_blank, help="A name or an id.")
]
Username = Annotated[str, typer.Argument(metavar="USER", callback=not_blank)]


async def _network(client: Client, name: str | None = None) -> Network:
    name = name or (await client.hub.whoami()).network_id
    networks = await client.hub.accounts.networks()
    found = [n for n in networks if n.network_id == name] or [
        n for n in networks if name_key(n.network_name) == name_key(name)
    ]
    if len(found) != 1:
        problem = "Several of your networks are" if found else "None of your networks is"
        raise AnetError(
            Reason.NOT_FOUND, f"{problem} called {name!r}; `anet network ls` has the ids."
        )
    return found[0]


async def _member(client: Client, username: str) -> tuple[str, Member]:
    network_id = (await client.hub.whoami()).network_id
    for member in await client.hub.accounts.members(network_id):
        if name_key(username) in (name_key(member.username), member.user_id):
            return network_id, member
    raise AnetError(Reason.NOT_FOUND, f"{username!r} is no member; see `anet network members`.")


@app.command()
@with_client
async def ls(client: Client, as_json: AsJson = False) -> None:
    """List your networks; * marks the current one."""
    networks, current = await client.hub.accounts.networks(), client.hub.connection.network_id
    if as_json:
        return print_json(networks)
    rows = (
        ["*" * (n.network_id == current), n.network_id, n.member_role, n.network_name]
        for n in networks
    )
    return print_table(["", "ID", "ROLE", "NETWORK"], rows)


@app.command()
@with_client
async def info(client: Client, as_json: AsJson = False) -> None:
    """Show the current network."""
    network = await _network(client)
    if as_json:
        return print_json(network)
    readers = "every member" if network.open_content else "sender, node's owner and admins"
    return print_text(
        f"{network.network_name} ({network.network_id})\nYour role: {network.member_role}\n"
        f"Nodes: {len(await client.hub.nodes())}\nWho reads a task's content: {readers}"
    )


@app.command()
@with_client
async def create(client: Client, name: str, description: str | None = None) -> None:
    """Create a network, and print its id."""
    new = build(NewNetwork, name=name, description=description)
    print_text(await client.hub.accounts.create_network(new))
    note("Switch to it with `anet network use`.")


@app.command()
@with_client
async def use(client: Client, name: NetworkName) -> None:
    """Make a network the current one. Nodes stay in the network that they were made in."""
    network = await _network(client, name)
    await client.use_network(network.network_id)
    note(f"The current network is {network.network_name}.")


@app.command()
@with_client
async def rename(client: Client, name: NetworkName, new_name: str) -> None:
    """Rename a network of yours."""
    network_id = (await _network(client, name)).network_id
    await client.hub.accounts.change_network(network_id, build(NetworkChange, name=new_name))
    note(f"It is now called {new_name}.")


@app.command()
@with_client
async def content(
    client: Client,
    opened: Annotated[bool, typer.Option("--open/--private", help="To every member, or not.")],
    yes: Yes = False,
) -> None:
    """Choose whether every member may read every task and message."""
    network = await _network(client)
    if opened:
        confirm(f"Let every member of {network.network_name} read all tasks, old ones too?", yes)
    await client.hub.accounts.change_network(network.network_id, NetworkChange(open_content=opened))
    note(f"Content is now {'open to every member' if opened else 'private'}.")


@app.command()
@with_client
async def delete(client: Client, name: NetworkName, yes: Yes = False) -> None:
    """Delete a network of yours in which no node is online."""
    network = await _network(client, name)
    confirm(f"Delete {network.network_name}, with its nodes, tasks and members?", yes)
    await client.hub.accounts.delete_network(network.network_id)
    await _move_on_from(client, network)


@app.command()
@with_client
async def join(client: Client, code: str) -> None:
    """Join another network on this hub with an invite's code, and switch to it."""
    await client.use_network(await client.hub.accounts.join_network(code))
    me = await client.hub.whoami()
    note(f"You are now {me.role} of {me.network}.")


@app.command()
@with_client
async def leave(client: Client, name: NetworkName, yes: Yes = False) -> None:
    """Leave a network. Your nodes in it are deleted there."""
    network = await _network(client, name)
    confirm(f"Leave {network.network_name}, and delete your nodes in it?", yes)
    user_id = (await client.hub.accounts.user()).user_id
    await client.hub.accounts.remove_member(network.network_id, user_id)
    await _move_on_from(client, network)


async def _move_on_from(client: Client, gone: Network) -> None:
    others = await client.hub.accounts.networks()
    if others and client.hub.connection.network_id == gone.network_id:
        await client.use_network(others[0].network_id)
        note(f"The current network is {others[0].network_name}.")


@app.command()
def invite(
    role: Role = Role.MEMBER,
    uses: machines.Uses = 1,
    expires: machines.Expires = 7,
    url: machines.InviteUrl = None,
    as_json: AsJson = False,
) -> None:
    """Print the line with which a new member joins."""
    machines.invite(role, uses, expires, url, as_json)


@app.command()
@with_client
async def invites(client: Client, as_json: AsJson = False) -> None:
    """List the invites that can still be used."""
    found = await client.hub.accounts.invites((await client.hub.whoami()).network_id)
    if as_json:
        return print_json(found)
    return print_table(
        ["INVITE", "FOR", "BY", "USED", "EXPIRES"],
        (
            [
                *(i.invite_id, i.role or "machine", i.created_by),
                f"{i.uses} of {i.max_uses if i.max_uses > 0 else 'any'}",
                local_time(i.expires_at) if i.expires_at else "never",
            ]
            for i in found
        ),
    )


@app.command()
@with_client
async def uninvite(
    client: Client, invite_id: Annotated[str, typer.Argument(metavar="INVITE", callback=not_blank)]
) -> None:
    """Withdraw an invite."""
    await client.hub.accounts.revoke_invite((await client.hub.whoami()).network_id, invite_id)
    note("The invite is withdrawn.")


@app.command()
@with_client
async def members(client: Client, as_json: AsJson = False) -> None:
    """List the current network's members."""
    found = await client.hub.accounts.members((await client.hub.whoami()).network_id)
    if as_json:
        return print_json(found)
    rows = ([m.user_id, m.role, age(m.joined_at), m.username] for m in found)
    return print_table(["ID", "ROLE", "SINCE", "MEMBER"], rows)


@app.command()
@with_client
async def role(
    client: Client, username: Username, new_role: Annotated[Role, typer.Argument(metavar="ROLE")]
) -> None:
    """Change a member's role."""
    network_id, member = await _member(client, username)
    await client.hub.accounts.set_role(network_id, member.user_id, new_role)
    note(f"{member.username} is now {new_role}.")


@app.command()
@with_client
async def remove(client: Client, username: Username, yes: Yes = False) -> None:
    """Remove a member, with their nodes and tokens in this network."""
    network_id, member = await _member(client, username)
    confirm(f"Remove {member.username}, and delete their nodes here?", yes)
    await client.hub.accounts.remove_member(network_id, member.user_id)
    note(f"{member.username} is removed. Any credits of their nodes stay in the hub's ledger.")


@app.command()
@with_client
async def audit(
    client: Client,
    action: Annotated[str | None, typer.Option(help="Such as login_failed.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Show the audit log, as far as you may read it."""
    wanted = build(AuditFilter, action=action, limit=limit)
    found = pages(client.hub.accounts.audit_log, wanted, limit, lambda page: page.logs)
    rows = [row async for page in found for row in page.logs]
    if as_json:
        return print_json(rows)
    cells = (
        [local_time(r.created_at), r.username, r.action, r.ip, r.detail or r.target_id]
        for r in rows
    )
    return print_table(["TIME", "USER", "ACTION", "FROM", "WHAT"], cells)
