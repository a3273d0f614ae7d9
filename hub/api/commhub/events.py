"""`GET /events/:alias`: the pushes that CommHub's workers and dashboards listen for."""

import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Any

from fastapi import APIRouter, Response

from hub.api.commhub import scope
from hub.api.commhub.sessions import names_of, process_shape, public_id
from hub.api.commhub.task_shapes import STATUSES
from hub.api.context import Holder, Services
from hub.api.sse import STREAMED, EventStream
from hub.protocol.base import name_key
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import State
from hub.services import access
from hub.services.callers import Caller
from hub.services.events.bus import Push, Renamed, Reported, Subscription
from hub.services.hub import Hub
from hub.services.nodes.registry import acting_as
from hub.store.nodes.renames import Rename
from hub.store.records import MessageRecord, NodeRecord, StoredEvent, TaskRecord

Frame = dict[str, Any]

router = APIRouter(tags=["CommHub: events"])


@router.get("/events/{alias:path}", **STREAMED)
async def follow(
    hub: Services, principal: Holder, alias: str, network_id: str | None = None
) -> Response:
    """A node follows its own alias. A person follows their name, or a node of their own."""
    caller = scope.writer(principal, network_id)
    if caller.node_id:
        owner = await hub.registry.as_worker(caller, alias)
        pushes = hub.presences.connection(owner)
    else:
        owner = await _followed(hub, caller, alias)
        pushes = _watching(hub, caller)
    return EventStream(_frames(hub, owner, pushes), lambda frame: f"data: {json.dumps(frame)}\n\n")


async def _followed(hub: Hub, caller: Caller, alias: str) -> Caller:
    if name_key(alias) == name_key(caller.username):
        return caller
    for node in await hub.registry.all(caller):
        if name_key(node.alias) == name_key(alias):
            access.require_node_owner(caller, node.owner_id, node.alias)
            return acting_as(caller, node)
    raise AnetError(Reason.PERMISSION_DENIED, "Follow your own name, or a node of your own.")


@contextlib.asynccontextmanager
async def _watching(hub: Hub, caller: Caller) -> AsyncGenerator[Subscription, None]:
    with hub.bus.subscribe(caller, caller.network_id) as pushes:
        yield pushes


async def _frames(
    hub: Hub, owner: Caller, opening: contextlib.AbstractAsyncContextManager[Subscription]
) -> AsyncGenerator[Frame, None]:
    async with opening as pushes:
        yield {"type": "connected", "session": owner.name, "network_id": owner.network_id}
        # Workers read their inbox only when told to, so what came while they were away is told.
        if waiting := await hub.worker_tasks.next_task(owner):
            yield await _counted(hub, owner, _task_frame(waiting))
        async for push in pushes:
            if frame := await _frame(hub, owner, push):
                yield frame


async def _frame(hub: Hub, owner: Caller, push: Push) -> Frame | None:
    match push:
        case StoredEvent(subject=TaskRecord() as task, transition=move) if move:
            if move.state is task.state is State.QUEUED and task.node_id == owner.node_id:
                return await _counted(hub, owner, _task_frame(task))
        case StoredEvent(subject=MessageRecord(delivered_at=None) as message):
            if (message.to_node_id, message.to_user_id) == (owner.node_id, owner.user_id):
                return await _counted(hub, owner, await _message_frame(hub, owner, message))
        case StoredEvent(subject=NodeRecord(deleted=True) as node):
            if owner.node_id in (None, node.id):
                return {"type": "node_deleted", **names_of(node)}
        case Renamed(rename, node) if owner.node_id in (None, node.id):
            return _rename_frame(rename, node)
        case Reported() if push.node_id == owner.node_id:
            return {
                "type": "status_update",
                "alias": push.alias,
                "status": push.report.status,
                "progress": push.report.progress,
                "host": push.host and dict(push.host),
                "process_telemetry": push.process and process_shape(push.process),
            }
    return None


async def _counted(hub: Hub, owner: Caller, frame: Frame) -> Frame:
    return frame | {"inbox_count": await hub.worker_tasks.unread(owner)}


def _rename_frame(rename: Rename, node: NodeRecord) -> Frame:
    return {
        "type": "node.renamed",
        "event": "node.renamed",
        "txn_id": rename.id,
        "alias": rename.new_alias,
        "network_id": rename.network_id,
        "node_id": public_id(node),
        "data": {
            "old_alias": rename.old_alias,
            "new_alias": rename.new_alias,
            "node_id": public_id(node),
            "surfaces_updated": ["nodes", "sessions", "inbox", "tokens"],
            "history_policy": "preserve",
        },
    }


def _task_frame(task: TaskRecord) -> Frame:
    if task.broadcast:
        return {"type": "broadcast"}
    return {"type": "new_task", "priority": task.priority, "from": task.sender}


async def _message_frame(hub: Hub, owner: Caller, message: MessageRecord) -> Frame:
    if message.child_task_id:
        ids = {"parent_task_id": message.task_id, "child_task_id": message.child_task_id}
        return {"type": "chained_reply", **ids, "child_alias": message.sender}
    frame: Frame = {"from": message.sender, "message_id": message.id}
    if message.kind == "reply":
        status = STATUSES[message.task_state or State.COMPLETED]
        return {"type": "new_reply", **frame, "in_reply_to": message.task_id, "status": status}
    return {
        "type": "new_message",
        **frame,
        "message": (await hub.messages.get(owner, message.id)).text,
    }
