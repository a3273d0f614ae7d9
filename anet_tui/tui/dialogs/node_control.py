"""Starting, stopping, pausing, resuming and attaching to nodes, from any pane."""

import re
from functools import partial

from anet_tui.client.pause import pause_nodes
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.bulk import listed
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.input.app_protocol import app_of
from anet_tui.tui.input.external_editor import lent_terminal
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.state.network import NetworkState
from anet_tui.tui.state.rights import cannot_reach
from anet_tui.tui.widgets.labels import pause_sentence
from anet_tui.tui.widgets.notice import copy_text, tell
from anet_tui.tui.widgets.room import Room
from hub.protocol.errors import AnetError
from hub.protocol.nodes.models import Node, NodeAction, NodeStatus

PAUSE_HARM = "Runs are interrupted, and go on when you resume. No task ends."
_DONE = {"start": "Started", "stop": "Stopped", "restart": "Restarted"}


def resumable(node: Node) -> bool:
    """Return whether the user can end the node's pause. An attach or a drain ends by itself."""
    return node.pause is not None and (node.pause.cause == "operator" or node.pause.by_provider)


def cannot_pause(network: NetworkState, node: Node) -> str | None:
    paused = node.pause and node.pause.cause == "operator"
    obstacle = cannot_reach(network, node, "pause this node")
    return obstacle or ("This node is paused already." if paused else None)


def cannot_resume(network: NetworkState, node: Node) -> str | None:
    unpaused = None if resumable(node) else "This node is not paused."
    return cannot_reach(network, node, "resume this node") or unpaused


def cannot_attach(network: NetworkState, node: Node | None) -> str | None:
    return cannot_reach(network, node, "attach to it") if node else "No node is selected."


async def pause(room: Room, node: Node | None) -> None:
    """Pause the node or, given None, all the user's nodes, and show the outcome."""
    nodes = await pause_nodes(room.network.client, node.id if node else None)
    if away := [each.alias for each in nodes if each.status is NodeStatus.OFFLINE]:
        late = f"{listed(away)} cannot be reached, and may work on until reconnected."
        tell(room, f"{_done('Paused', nodes)} {late}", "warning")
    else:
        tell(room, _done("Paused", nodes))


async def resume(room: Room, node: Node | None) -> None:
    nodes = await room.network.hub.resume(node.id if node else None)
    for held in nodes:
        if held.pause and not held.pause.by_provider:
            tell(room, f"{held.alias} is still paused: {pause_sentence(held.pause)}", "warning")
            return
    tell(room, _done("Resumed", nodes))


def _done(verb: str, nodes: list[Node]) -> str:
    names = listed([node.alias for node in nodes])
    return f"{verb} {names}." if nodes else "You have no node that anet runs."


def pause_all_dialog(room: Room) -> Confirm:
    network = room.network
    mine = [node for node in network.nodes.values() if network.is_mine(node.owner_id)]
    paused = sum(map(resumable, mine))
    stop = Choice("Pause all", partial(pause, room, None))
    go_on = Choice("Resume all", partial(resume, room, None), f"{counted(paused, 'node')} paused")
    # The likelier one comes first. Both stay, since other networks' nodes are not known here.
    choices = (go_on, stop) if mine and paused == len(mine) else (stop, go_on)
    text = f"This is for all your nodes, on every machine and in every network. {PAUSE_HARM}"
    return Confirm("Pause or resume everything?", text, *choices)


def attach(room: Room, node: Node, task_id: str | None = None) -> None:
    from anet_tui.client import takeover

    async def take_over() -> None:
        if app_of(room).terminal_is_lent:  # The key came twice.
            return
        try:
            with lent_terminal(room.app):
                detached = await takeover.attach(room.network.client, node.id, task_id)
        except AnetError as error:
            await room.app.push_screen(_refusal(room, node, refusal_text(error)))
        else:
            failed = f" The agent ended with status {detached.status}." if detached.status else ""
            tell(room, detached.text + failed, "error" if failed else "news")

    attempt(room, take_over)


def _refusal(room: Room, node: Node, sentence: str) -> Confirm:
    async def copy(line: str) -> None:
        copy_text(room, line)

    lines = re.findall(r"`(ssh .+)`", sentence)
    choices = [Choice("Copy the ssh line", partial(copy, line)) for line in lines]
    return Confirm(f"Not attached to {node.alias}", sentence, *choices, no="Close")


async def control_node(room: Room, node: Node, verb: NodeAction) -> None:
    """Start, stop or restart the node. Ask first if that would interrupt a running task."""

    async def control() -> None:
        await room.network.client.control_node(node.id, verb)
        tell(room, f"{_DONE[verb]} {node.alias}.")

    if verb == "start" or not node.running:
        attempt(room, control)
        return
    label = f"{verb.capitalize()} {node.alias}"
    question = f"This interrupts {counted(node.running, 'running task')}."
    await room.app.push_screen(Confirm(f"{label}?", question, Choice(label, control)))
