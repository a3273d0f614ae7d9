"""`anet pause` and `anet resume`."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import not_blank, with_client
from anet_tui.cli.support.output import AsJson, note, print_json
from anet_tui.client.client import Client
from anet_tui.client.pause import pause_nodes
from anet_tui.formatting.values import counted
from hub.protocol.nodes.models import Node, NodeStatus
from hub.protocol.nodes.pause import notices

OneNode = Annotated[
    str | None, typer.Argument(metavar="[NODE]", help="An alias or AID.", callback=not_blank)
]
Everything = Annotated[bool, typer.Option("--all", help="All your nodes, on every machine.")]


@with_client
async def pause(
    client: Client, node: OneNode = None, everything: Everything = False, as_json: AsJson = False
) -> None:
    """Stop a node's runs where they are and hold its queue until `anet resume`. No task ends."""
    nodes = await pause_nodes(client, _which(node, everything))
    _tell("Paused", nodes, as_json)
    for each in nodes:
        if each.status is NodeStatus.OFFLINE:
            tasks = counted(each.running, "task")
            running = f", and {tasks} may run until then" if each.running else ""
            note(f"{each.alias} is unreachable; it is paused as it reconnects{running}.")
        elif each.running and each.status is NodeStatus.PAUSED:
            note(f"{each.alias} has {counted(each.running, 'run')} frozen in place.")
        elif each.running:
            note(f"{each.alias} is still at {counted(each.running, 'task')}; see `anet task ls`.")
    if nodes:
        note(f"`anet resume {nodes[0].alias if node else '--all'}` lets the work go on.")


@with_client
async def resume(
    client: Client, node: OneNode = None, everything: Everything = False, as_json: AsJson = False
) -> None:
    """Let a paused node go on, each task in its conversation. After a limit, it tries again now."""
    nodes = await client.hub.resume(_which(node, everything))
    _tell("Resumed", nodes, as_json)
    for notice in notices(nodes):
        note(notice.text)
    for each in nodes:
        if each.status in (NodeStatus.OFFLINE, NodeStatus.STOPPED, NodeStatus.ERROR):
            note(f"The status of {each.alias} is {each.status}, so its tasks still wait.")


def _which(node: str | None, everything: bool) -> str | None:
    if (node is None) != everything:
        raise typer.BadParameter("Name one node, or give --all.")
    return node


def _tell(done: str, nodes: list[Node], as_json: bool) -> None:
    if as_json:
        print_json(nodes)
    if not nodes:
        return note("You have no node that anet runs.")
    queued = sum(node.queued for node in nodes)
    waiting = f", with {counted(queued, 'task')} in the queue" if queued else ""
    return note(f"{done} {', '.join(node.alias for node in nodes)}{waiting}.")
