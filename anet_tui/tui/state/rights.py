"""Predicts why the hub would refuse an action, to show it early. Only the hub enforces this."""

from anet_tui.tui.input.access import Need
from anet_tui.tui.state.network import NetworkState
from hub.protocol.accounts.models import Role
from hub.protocol.nodes.models import Node, NodeAction, NodeStatus
from hub.protocol.tasks.models import TaskSummary
from hub.protocol.tasks.rights import WHO_MAY_CHANGE, may_change

_HOLDERS = {Role.MEMBER: "members", Role.ADMIN: "admins", Role.OWNER: "the network's owner"}


def lacks_role(network: NetworkState, role: Role, attempted: str) -> str | None:
    if (me := network.me) is None:
        return network.unloaded
    if me.role.includes(role):
        return None
    return f"Only {_HOLDERS[role]} can {attempted}; your role is {me.role}."


def cannot_send(network: NetworkState) -> str | None:
    return network.access.refusal(Need.WRITE) or lacks_role(network, Role.MEMBER, "send to nodes")


def cannot_add_node(network: NetworkState) -> str | None:
    return network.access.refusal(Need.DAEMON) or lacks_role(network, Role.MEMBER, "add nodes")


def cannot_reach(network: NetworkState, node: Node, attempted: str) -> str | None:
    """Return why the user cannot run an action that the hub forwards to the node's machine."""
    if node.aid is None:
        return "anet does not run this outside worker; manage it where it runs."
    if not network.is_mine(node.owner_id):
        return f"Only its owner, {node.owner}, can {attempted}."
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
    if network.is_mine(node.owner_id) or (network.me and network.me.role.includes(Role.ADMIN)):
        return None
    return f"Only its owner, {node.owner}, and admins can {verb} this node."


def cannot_change(network: NetworkState, task: TaskSummary) -> str | None:
    me, node = network.me, network.nodes.get(task.node_id)
    # The owner of a deleted node, or of one in another network, is not known here.
    if me and node and not may_change(me.user_id, me.role, task, node.owner_id):
        return f"{WHO_MAY_CHANGE}."
    return lacks_role(network, Role.MEMBER, "change tasks")
