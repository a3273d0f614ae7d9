"""The calls that CommHub offers both as tools and as routes."""

import json
import uuid
from collections.abc import Awaitable
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import Field, JsonValue

from hub.api.commhub import scope
from hub.api.commhub.errors import naming
from hub.api.commhub.sessions import health_of, own_id, server_of, status_of
from hub.api.commhub.task_shapes import (
    STATUSES,
    Ok,
    StatusCount,
    TaskShape,
    task_counts,
    task_shape,
)
from hub.protocol.base import Model, Name, RequestText, check_text, name_key
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import NewTask, Priority, TaskFilter, Work
from hub.services.callers import Caller
from hub.services.hub import Hub
from hub.services.tasks.send import DUPLICATE_SECONDS, Envelope
from hub.store.records import MessageRecord, NodeRecord, TaskRecord
from hub.store.sql import paged

DEFAULT_TTL = 3600
Body = dict[str, Any]


class InAnyNetwork(Model):
    network_id: str | None = Field(None, max_length=200, description="If you are in several.")


class TaskToSend(InAnyNetwork):
    alias: Name = Field(description="The node that should do it.")
    task: RequestText = Field(description="Everything that it needs; it sees nothing else.")
    priority: Priority = Priority.NORMAL
    context: str | None = Field(None, max_length=10_000)
    ttl_seconds: int = Field(DEFAULT_TTL, ge=1, le=86_400, description="Expires if not fetched.")
    parent_task_id: str | None = Field(None, max_length=200)
    meta: JsonValue = Field(None, description="Any JSON, passed on as it is.")
    message_id: Name | None = Field(None, description="Repeating it returns the same task.")


class ToBroadcast(InAnyNetwork):
    message: RequestText
    filter_server: str | None = Field(None, max_length=200)
    filter_status: str | None = Field(None, max_length=50)


class TaskListReply(Ok):
    tasks: list[TaskShape]
    count: int
    stats: list[StatusCount]
    next_cursor: str | None


async def send_task(hub: Hub, caller: Caller, given: TaskToSend) -> Body:
    envelope = Envelope(True, given.context, _meta_json(given.meta))
    # A worker may know its own task only by the id that its inbox showed.
    parent = await hub.worker_tasks.task_named(caller.network_id, given.parent_task_id or "")
    new = NewTask(
        to=given.alias,
        text=given.task,
        priority=given.priority,
        ttl=given.ttl_seconds,
        message_id=given.message_id,
        parent_id=parent[0].id if parent else given.parent_task_id or None,
    )

    async def send() -> TaskRecord:
        try:
            return await hub.sending.task(caller, new, envelope)
        except AnetError as error:
            if error.reason is Reason.DUPLICATE_SEND:
                error.facts["details"] = _duplicate_details(caller, given.alias, error)
            if error.reason is not Reason.TASK_NOT_FOUND:
                raise
        orphan = new.model_copy(update={"parent_id": None})  # An unknown parent is dropped.
        return await hub.sending.task(caller, orphan, envelope)

    return await delivering(hub, caller, given.alias, send())


def _meta_json(meta: JsonValue) -> str | None:
    if meta is None:
        return None
    try:
        return check_text(json.dumps(meta, ensure_ascii=False, allow_nan=False), "meta")
    except ValueError:  # One such number would make the worker's whole inbox unreadable.
        raise AnetError(
            Reason.INVALID_INPUT, "meta holds NaN or infinity, which JSON lacks; send it as text."
        ) from None


async def delivering(
    hub: Hub, caller: Caller, alias: str, sending: Awaitable[TaskRecord | MessageRecord]
) -> Body:
    with naming({Reason.NODE_NOT_FOUND: "alias_not_found"}, alias=alias, queued=False):
        sent = await sending
        node = await hub.registry.find(caller, alias)
    body: Body = {"ok": True, "message_id": sent.id, "session_status": status_of(node)}
    if isinstance(sent, TaskRecord):
        body |= {"task_id": sent.id, "state": sent.state}
    if name_key(alias) not in map(name_key, (node.alias, node.id, node.aid or "")):
        body |= {"renamed_from": alias, "renamed_to": node.alias}
    if health_of(node) != "online":
        message = f"{node.alias} is offline; this is stored for it, so do not send it again."
        body |= {"ok": False, "error": "alias_offline", "message": message}
        body |= {"alias": node.alias, "queued": True}
    return body


def _duplicate_details(caller: Caller, alias: str, error: AnetError) -> Body:
    return {
        "from": caller.name,
        "target": alias,
        "age_ms": error.facts["age_ms"],
        "window_ms": DUPLICATE_SECONDS * 1000,
        "hint_en": error.message,
        "hint_zh": "相同的任务刚刚已经发送过。请等待它的结果。如需重发请提供 message_id。",
    }


async def broadcast(hub: Hub, caller: Caller, given: ToBroadcast) -> Body:
    def wanted(node: NodeRecord) -> bool:
        return (
            node.last_seen_at is not None
            and given.filter_server in (None, "", server_of(node))
            and given.filter_status in (None, "", status_of(node))
        )

    work = Work(text=given.message, ttl=DEFAULT_TTL, message_id=str(uuid.uuid4()))
    sent = await hub.sending.broadcast(caller, work, wanted)
    return {
        "ok": True,
        "recipients": len(sent.tasks),
        "message_ids": [task.id for task in sent.tasks],
        "skipped": [skipped.model_dump() for skipped in sent.skipped],
    }


async def find_task(
    hub: Hub, callers: list[Caller], task_id: str, given_away: bool = False
) -> tuple[Caller, TaskRecord]:
    """Find a task by its id, or by the delivery id that an inbox showed.

    With `given_away`, a node also finds a task that was reassigned from it, so that it can be told
    so.
    """

    async def find(caller: Caller) -> TaskRecord:
        named = await hub.worker_tasks.task_named(caller.network_id, task_id)
        if given_away and named and caller.node_id:
            return named[0]
        return await hub.tasks.visible(caller, named[0].id if named else task_id)

    return await scope.locate(callers, find)


async def shapes(hub: Hub, tasks: list[TaskRecord]) -> list[TaskShape]:
    return list(map(task_shape, tasks, await hub.reports.contents(tasks)))


async def list_tasks(
    hub: Hub, callers: list[Caller], wanted: TaskFilter, status: str | None
) -> TaskListReply:
    states = [state for state, shown in STATUSES.items() if shown == status]

    async def of_network(caller: Caller) -> list[TaskRecord]:
        sender_node = wanted.sender_node and await own_id(hub, caller, wanted.sender_node)
        narrowed = wanted.model_copy(update={"state": states, "sender_node": sender_node})
        return [] if status and not states else await hub.tasks.records(caller, narrowed)

    found = sorted(await scope.gather(callers, of_network), key=lambda task: -task.seq)
    tasks = await shapes(hub, found[: wanted.limit])
    return TaskListReply(
        tasks=tasks,
        count=len(tasks),
        stats=task_counts([await hub.reports.counts(caller) for caller in callers]),
        next_cursor=paged(found, len(tasks))[1],
    )


async def completions(
    hub: Hub,
    callers: list[Caller],
    alias: str | None,
    since: datetime | None,
    limit: int,
    cursor: str | None = None,
) -> Body:
    async def of_network(caller: Caller) -> list[Any]:
        node_id = (await hub.registry.find(caller, alias)).id if alias else None
        return await hub.reports.completions(caller, node_id, since, limit, cursor)

    found = sorted(await scope.gather(callers, of_network), key=lambda row: -row.seq)
    rows, next_cursor = paged(found, limit)
    listed = [row.model_dump(mode="json", exclude={"seq"}) for row in rows]
    return {"ok": True, "completions": listed, "next_cursor": next_cursor}


def hours_ago(hours: int) -> datetime:
    return datetime.now(UTC) - timedelta(hours=hours)
