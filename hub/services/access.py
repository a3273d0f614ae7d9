"""Access control for tasks, messages and nodes."""

from hub.protocol.accounts.models import Role
from hub.protocol.errors import AnetError, Reason
from hub.protocol.reports import Usage
from hub.protocol.tasks.models import Transition
from hub.protocol.tasks.public_errors import outsiders_detail
from hub.protocol.tasks.rights import WHO_MAY_CHANGE, may_change
from hub.services.callers import Caller
from hub.store.records import ListScope, MessageRecord, NodeRecord, TaskRecord

Item = TaskRecord | MessageRecord


def _sent_by(agent: Caller, task: TaskRecord) -> bool:
    asked_in = agent.run and agent.run.context_id
    return (task.sender_node_id, task.asked_in) == (agent.node_id, asked_in)


def _is_party(caller: Caller, item: Item) -> bool:
    if caller.send_to:
        return isinstance(item, TaskRecord) and _sent(caller, item)
    if caller.run:  # Its node's other tasks may be other people's.
        return isinstance(item, TaskRecord) and (
            item.id == caller.run.task_id or _sent_by(caller, item)
        )
    if isinstance(item, TaskRecord):
        # Words that its owner never admitted stay away from a node, even once they have ended.
        to_node_id, to_user_id = item.node_id if item.admitted else None, item.node_owner_id
    else:
        to_node_id, to_user_id = item.to_node_id, item.to_user_id
    if caller.node_id:
        return caller.node_id in (item.sender_node_id, to_node_id)
    return caller.user_id in (item.sender_user_id, to_user_id)


def _is_admin(caller: Caller) -> bool:
    return caller.node_id is None and caller.role.includes(Role.ADMIN)


def _reads_everything(caller: Caller) -> bool:
    return _is_admin(caller) or (caller.node_id is None and caller.open_content)


def scope_of(caller: Caller) -> ListScope:
    reader = None if _reads_everything(caller) else caller.user_id
    return ListScope(
        caller.network_id,
        caller.user_id,
        caller.node_id,
        reader,
        caller.run.context_id if caller.run else None,
        (caller.name, caller.sender_id) if caller.send_to else None,
    )


def may_read_node(caller: Caller, node: NodeRecord) -> bool:
    """Return whether the caller may read what a node reports about its work."""
    mine = node.id == caller.node_id if caller.node_id else node.owner_id == caller.user_id
    return mine or _reads_everything(caller)


def _sent(caller: Caller, task: TaskRecord) -> bool:
    if caller.run:
        return _sent_by(caller, task)
    if caller.send_to:
        return task.sender_id == caller.sender_id
    sender = task.sender_node_id if caller.node_id else task.sender_user_id
    return (
        sender == (caller.node_id or caller.user_id) and task.home_network_id == caller.network_id
    )


def is_outsider(caller: Caller, task: TaskRecord) -> bool:
    """Return whether the caller is an outside sender, who sees the result but not the run."""
    return task.network_id != caller.network_id and task.node_owner_id != caller.user_id


def may_see(caller: Caller, item: Item) -> bool:
    """Return whether the caller may know the item exists. Members see all, a node its own."""
    if item.network_id != caller.network_id:
        return isinstance(item, TaskRecord) and _sent(caller, item)
    return not (caller.node_id or caller.send_to) or _is_party(caller, item)


def may_read(caller: Caller, item: Item) -> bool:
    return may_see(caller, item) and (_reads_everything(caller) or _is_party(caller, item))


def task_for(caller: Caller, task: TaskRecord) -> TaskRecord:
    if not may_read(caller, task):
        return task.model_copy(update={"title": "", "detail": None, "readable": False})
    if is_outsider(caller, task):
        detail = outsiders_detail(task.state, task.reason, task.detail)
        return task.model_copy(update={"detail": detail, **dict(Usage())})
    return task


def transition_for(caller: Caller, task: TaskRecord, transition: Transition) -> Transition:
    told = may_read(caller, task) and not is_outsider(caller, task)
    return transition if told else transition.model_copy(update={"detail": None})


def sells(caller: Caller, task: TaskRecord) -> bool:
    """Return whether the caller is the task's node, or that node's owner."""
    return (
        caller.node_id == task.node_id if caller.node_id else caller.user_id == task.node_owner_id
    )


def require_sender(caller: Caller, task: TaskRecord) -> None:
    caller.require_role(Role.MEMBER)
    if not _sent(caller, task):
        raise AnetError(Reason.PERMISSION_DENIED, "Only a task's sender may add to it; ask them.")


def message_for(caller: Caller, message: MessageRecord) -> MessageRecord:
    if may_read(caller, message):
        return message
    return message.model_copy(update={"title": "", "readable": False})


def require_reader(caller: Caller, item: Item) -> None:
    if not may_read(caller, item):
        raise AnetError(
            Reason.PERMISSION_DENIED,
            "Only its sender, the node's owner and network admins may read this; ask one of them.",
        )


def require_task_manager(caller: Caller, task: TaskRecord) -> None:
    caller.require_role(Role.MEMBER)
    if caller.node_id or caller.send_to:
        allowed = _sent_by(caller, task) if caller.run else _is_party(caller, task)
    else:
        allowed = may_change(caller.user_id, caller.role, task, task.node_owner_id)
    if not allowed:
        raise AnetError(Reason.PERMISSION_DENIED, f"{WHO_MAY_CHANGE}; ask one of them.")


def require_node_owner(caller: Caller, owner_id: str, alias: str) -> None:
    caller.require_person(Role.MEMBER)
    if caller.user_id != owner_id:
        raise AnetError(
            Reason.PERMISSION_DENIED, f"Only the owner of {alias} may do this; ask them."
        )


def require_node_owner_or_admin(caller: Caller, node: NodeRecord) -> None:
    if not _is_admin(caller):
        require_node_owner(caller, node.owner_id, node.alias)
