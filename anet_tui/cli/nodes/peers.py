"""`anet peers`: whose tasks a node takes."""

import contextlib
import re
from typing import Annotated

import typer

from anet_tui.cli.support.common import Yes, with_node_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import sender_of
from hub.protocol import limits
from hub.protocol.base import name_key
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import AID
from hub.protocol.nodes.inbound import InboundChange, Standing
from hub.protocol.nodes.models import Node
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskFilter, TaskSummary
from node.config.selection import current_identity
from node.runtimes.catalog import runtime_info

app = typer.Typer(help="Allow, trust or deny other people and their nodes.")

Peer = Annotated[
    str, typer.Argument(help="A node's AID, or a user's name or id. To deny, also a sender's name.")
]
ForNode = Annotated[
    str | None,
    typer.Option("--node", help="One of your nodes, on any machine; by default, the identity."),
]

_USER_ID = re.compile(r"u_[0-9a-f]{12}")
_GUEST_ID = re.compile(r"guest:\w+:\S+")


@app.command("list")
@app.command("ls", hidden=True)
@with_node_client
async def list_peers(client: Client, node: ForNode = None, as_json: AsJson = False) -> None:
    """List the peers that a node allows, trusts or denies."""
    own = await own_node(client, node)
    inbound = await client.change_inbound(own.id, InboundChange())
    tasks = await _tasks_for(client, own)
    names = {task.sender_id: sender_of(task) for task in tasks} | await _usernames(client, tasks)
    rows = [
        {"peer": peer, "standing": standing, "name": names.get(peer)}
        for peer, standing in inbound.peers.items()
    ]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(["PEER", "STANDING", "NAME"], (list(row.values()) for row in rows))
    else:
        note(f"{own.alias} has no peers, and its inbound policy is `{inbound.policy}`.")


@app.command()
@with_node_client
async def allow(client: Client, peer: Peer, node: ForNode = None, yes: Yes = False) -> None:
    """Take a peer's tasks unasked, as long as the node's runtime can only answer."""
    own = await own_node(client, node)
    peer_id = await identify(client, own, peer)
    confirm_as_operator(f"Let {peer} send tasks to {own.alias}?", yes)
    await _set(client, own, peer_id, "allow")
    note(f"{own.alias} allows {peer}.")
    if acts(own):
        note(
            f"Its runtime `{own.runtime}` can act, so each of their tasks still needs your "
            "approval; `anet peers trust` waives that."
        )


@app.command()
@with_node_client
async def trust(client: Client, peer: Peer, node: ForNode = None, yes: Yes = False) -> None:
    """Let a peer drive the node's agent, tools and all, with no approval per task."""
    own = await own_node(client, node)
    peer_id = await identify(client, own, peer)
    confirm_as_operator(f"Let {peer} have {own.alias} do all that it can, unasked?", yes)
    await _set(client, own, peer_id, "trust")
    note(f"{own.alias} trusts {peer}.")


@app.command()
@with_node_client
async def deny(
    client: Client,
    peer: Peer,
    node: ForNode = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Denying never asks.")] = False,
) -> None:
    """Refuse a peer's tasks, and end those that are open."""
    own = await own_node(client, node)
    peer_id = await identify(client, own, peer, by_sender=True)
    owners = {n.aid for n in await client.hub.nodes() if n.owner_id == own.owner_id}
    if peer_id in {own.owner_id, *owners}:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{own.alias} always takes tasks from its owner {own.owner} and their nodes; "
            f"`anet node stop {own.alias}` halts it.",
        )
    await _set(client, own, peer_id, "deny")
    note(f"{own.alias} denies {peer}{'' if peer == peer_id else f', who is {peer_id}'}.")


@app.command()
@app.command("rm", hidden=True)
@with_node_client
async def remove(client: Client, peer: Peer, node: ForNode = None, yes: Yes = False) -> None:
    """Treat a peer as any stranger again. Lifting a denial is for the operator."""
    own = await own_node(client, node)
    peers = (await client.change_inbound(own.id, InboundChange())).peers
    peer_id = peer if peer in peers else await identify(client, own, peer, by_sender=True)
    if peer_id not in peers:
        raise AnetError(
            Reason.NOT_FOUND, f"{peer} is no peer of {own.alias}; `anet peers list` shows them."
        )
    if peers[peer_id] == "deny":
        confirm_as_operator(f"Stop denying {peer} on {own.alias}?", yes)
    await _set(client, own, peer_id, None)
    note(f"{peer} is no peer of {own.alias} any more.")


async def own_node(client: Client, name: str | None) -> Node:
    return await client.hub.node(name or current_identity(client.home).identity().aid)


def acts(node: Node) -> bool:
    try:
        return not runtime_info(node.runtime or "").only_answers
    except AnetError:  # A runtime that only its own machine has.
        return True


async def identify(client: Client, own: Node | None, peer: str, by_sender: bool = False) -> str:
    """Resolve `peer` to an AID or user id, so that a typo fails instead of matching nobody.

    `by_sender` also matches senders' names. Never use it to grant rights, since anyone can give
    their node any name.
    """
    if _USER_ID.fullmatch(peer) or _GUEST_ID.fullmatch(peer):
        return peer
    if AID.fullmatch(peer):
        await client.hub.key_log(peer)
        return peer
    tasks, key = await _tasks_for(client, own), name_key(peer)
    users = await _usernames(client, tasks)
    found = {user_id: name for user_id, name in users.items() if name_key(name) == key}
    for task in tasks if by_sender else ():
        if key in (name_key(task.sender), name_key(sender_of(task))):
            found.setdefault(task.sender_id, sender_of(task))
    if len(found) == 1:
        return next(iter(found))
    if found:
        choices = ", ".join(f"{peer_id} for {name}" for peer_id, name in found.items())
        problem = f"fits several senders; give one's id: {choices}."
    else:
        problem = (
            f"is no whole AID, and no {'user or node' if by_sender else 'user'} known here; "
            "give the user's name, or the `sender_id` that "
            "`anet task get TASK --json` shows for a task of theirs."
        )
    raise AnetError(Reason.INVALID_INPUT, safe_line(f"{peer[:80]!r} {problem}"))


async def _tasks_for(client: Client, own: Node | None) -> list[TaskSummary]:
    """Return the recent and the held tasks of the node or, without one, of the whole network."""
    tasks = []
    for states in ([], [State.HELD]):
        wanted = TaskFilter(node=own.id if own else None, state=states, limit=limits.PAGE_ROWS)
        tasks += (await client.hub.tasks(wanted)).tasks
    return tasks


async def _usernames(client: Client, tasks: list[TaskSummary]) -> dict[str, str]:
    """Map user ids to names for the tasks' senders, node owners and, for an admin, all members."""
    names = {task.sender_user_id: task.sender_user for task in tasks if task.sender_user_id}
    names |= {node.owner_id: node.owner for node in await client.hub.nodes()}
    with contextlib.suppress(AnetError):
        members = await client.hub.accounts.members((await client.hub.whoami()).network_id)
        names |= {member.user_id: member.username for member in members}
    return names


async def _set(client: Client, node: Node, peer_id: str, standing: Standing | None) -> None:
    await client.change_inbound(node.id, InboundChange(peers={peer_id: standing}))
