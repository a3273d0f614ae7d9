"""Starting and stopping a node, from the Nodes pane and the drawer alike."""

from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from hub.protocol.nodes.models import Node, NodeAction

_DONE = {"start": "Started", "stop": "Stopped", "restart": "Restarted"}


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
