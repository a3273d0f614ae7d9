"""Predicts why the hub would refuse an action, to show it early. Only the hub enforces this."""

from anet_tui.tui.input.access import Need
from anet_tui.tui.state.network import NetworkState
from hub.protocol.accounts.models import Role
from hub.protocol.nodes.models import Node, NodeAction, NodeStatus
from hub.protocol.tasks.models import TaskSummary

_HOLDERS = {Role.MEMBER: "members", Role.ADMIN: "admins", Role.OWNER: "the network's owner"}


def lacks_role(network: NetworkState, role: Role, deed: str) -> str | None:
    if (me := network.me) is None:
        return network.unloaded
    if me.role.includes(role):
        return None
    return f"Only {_HOLDERS[role]} can {deed}; your role is {me.role}."


def cannot_send(network: NetworkState) -> str | None:
    return network.access.refusal(Need.WRITE) or lacks_role(network, Role.MEMBER, "send to nodes")


def cannot_add_node(network: NetworkState) -> str | None:
    return network.access.refusal(Need.DAEMON) or lacks_role(network, Role.MEMBER, "add nodes")


def cannot_reach(network: NetworkState, node: Node, deed: str) -> str | None:
    """Return why the user cannot run an action that the hub forwards to the node's machine."""
    if node.aid is None:
        return "anet does not run this outside worker; manage it where it runs."
    if not network.is_mine(node.owner_id):
        return f"Only its owner, {node.owner}, can {deed}."
    return None


def cannot_control(network: NetworkState, node: Node, verb: NodeAction) -> str | None:
    if obstacle := cannot_reach(network, node, f"{verb} this node"):
        return obstacle
    if verb == "start" and node.status in (NodeStatus.IDLE, NodeStatus.WORKING, NodeStatus.PAUSED):
        return "This node has already started."
    if verb == "stop" and node.status is NodeStatus.STOPPED:
        return "This node has already stopped."
    return None


def cannot_manage(network: NetworkState, node: Node, verb: str) -> str | None:
    if network.is_mine(node.owner_id) or _is_admin(network):
        return None
    return f"Only its owner, {node.owner}, and admins can {verb} this node."


def cannot_change(network: NetworkState, task: TaskSummary) -> str | None:
    node = network.nodes.get(task.node_id)
    sent_it = network.me is not None and task.sender_user == network.me.username
    if sent_it or _is_admin(network) or node is None or network.is_mine(node.owner_id):
        return lacks_role(network, Role.MEMBER, "change tasks")
    return "Only its sender, the node's owner and admins can change this task."


def _is_admin(network: NetworkState) -> bool:
    return network.me is not None and network.me.role.includes(Role.ADMIN)
