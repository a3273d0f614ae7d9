"""CommHub's routes for tasks, their state changes, messages and completions."""

from dataclasses import replace

from fastapi import Response
from pydantic import Field

from hub.api.commhub import scope, shared_calls
from hub.api.commhub.routes.common import Limit, Readers, Word, routes
from hub.api.commhub.shared_calls import Body, TaskListReply, TaskToSend, ToBroadcast
from hub.api.commhub.task_shapes import STATUSES, Ok, TaskShape, task_counts
from hub.api.context import Holder, Services
from hub.protocol.base import Model, Stamp
from hub.protocol.messages import MessageFilter
from hub.protocol.tasks.models import TaskFilter
from hub.services.callers import Caller
from hub.services.reports import PAGE_CHARACTERS
from hub.store.records import MessageRecord, StoredEvent, TaskRecord
from hub.store.sql import paged

router = routes("tasks")


class PostedTask(TaskToSend):
    sender: str | None = Field(None, alias="from", max_length=200)


class TaskReply(Ok):
    task: TaskShape


class TaskEvent(Model):
    id: int
    task_id: str
    from_status: str | None
    to_status: str
    actor: str
    detail: str | None
    created_at: Stamp


class TaskEvents(Ok):
    events: list[TaskEvent]
    count: int
    next_cursor: str | None


class MessageShape(Model):
    id: str
    from_alias: str
    to_alias: str
    type: str
    priority: str
    content: str | None
    created_at: Stamp
    network_id: str


class MessagesReply(Ok):
    messages: list[MessageShape]
    next_cursor: str | None


@router.post("/task", responses={202: {"model": Body, "description": "Stored; the node is away."}})
async def send_task(
    hub: Services, principal: Holder, given: PostedTask, response: Response, network_id: Word = None
) -> Body:
    caller = scope.writer(principal, given.network_id or network_id)
    if given.sender and given.sender != "api":
        caller = await hub.registry.speaking_as(caller, given.sender)
    else:
        caller = replace(caller, label="api")
    body = await shared_calls.send_task(hub, caller, given)
    response.status_code = 200 if body["ok"] else 202
    return body


@router.post("/broadcast")
async def broadcast(
    hub: Services, principal: Holder, given: ToBroadcast, network_id: Word = None
) -> Body:
    return await shared_calls.broadcast(
        hub, scope.writer(principal, network_id or given.network_id), given
    )


@router.get("/tasks")
async def list_tasks(
    hub: Services,
    callers: Readers,
    task_id: Word = None,
    status: Word = None,
    to_name: Word = None,
    from_name: Word = None,
    limit: Limit = 50,
    cursor: Word = None,
) -> TaskListReply:
    if task_id:

        async def only(caller: Caller) -> list[TaskRecord]:
            return [await hub.tasks.visible(caller, task_id)]

        tasks = [
            task
            for task in await shared_calls.shapes(hub, await scope.gather(callers, only))
            if (status or task.status, to_name or task.to_name, from_name or task.from_name)
            == (task.status, task.to_name, task.from_name)
        ]
        stats = task_counts([await hub.reports.counts(caller) for caller in callers])
        return TaskListReply(tasks=tasks, count=len(tasks), stats=stats, next_cursor=None)
    wanted = TaskFilter(
        node=to_name or None, sender=from_name or None, limit=min(limit, 200), cursor=cursor or None
    )
    return await shared_calls.list_tasks(hub, callers, wanted, status)


@router.get("/task/{task_id}")
@router.get("/tasks/{task_id}")
async def get_task(hub: Services, callers: Readers, task_id: str) -> TaskReply:
    _, task = await shared_calls.find_task(hub, callers, task_id)
    return TaskReply(task=(await shared_calls.shapes(hub, [task]))[0])


@router.get("/task_events")
async def list_task_events(
    hub: Services, callers: Readers, task_id: Word = None, limit: Limit = 50, cursor: Word = None
) -> TaskEvents:
    limit = min(limit, 500)

    async def of_network(caller: Caller) -> list[StoredEvent]:
        task = await hub.tasks.find(caller, task_id) if task_id else None
        return await hub.reports.moves(caller, task, limit, cursor or None)

    found = sorted(await scope.gather(callers, of_network), key=lambda move: -move.seq)
    moves, next_cursor = paged(found, limit)
    events = [
        TaskEvent(
            id=move.seq,
            task_id=move.subject.id,
            from_status=STATUSES[step.previous] if step.previous else None,
            to_status=STATUSES[step.state],
            actor=step.actor,
            detail=step.detail,
            created_at=step.at,
        )
        for move in moves
        if (step := move.transition)
    ]
    return TaskEvents(events=events, count=len(events), next_cursor=next_cursor)


@router.get("/messages")
async def list_messages(
    hub: Services,
    callers: Readers,
    since: Stamp | None = None,
    limit: Limit = 100,
    cursor: Word = None,
) -> MessagesReply:
    """Everything that went into an inbox, tasks included. The cursor is a place in both lists."""
    limit, since = min(limit, 500), since or shared_calls.hours_ago(1)
    task_cursor, _, message_cursor = (cursor or "").partition(".")
    some_tasks = TaskFilter(limit=limit, cursor=task_cursor or None)
    some_messages = MessageFilter(limit=limit, cursor=message_cursor or None, since=since)
    tasks = await scope.gather(callers, lambda caller: hub.tasks.records(caller, some_tasks))
    messages = await scope.gather(
        callers, lambda caller: hub.messages.records(caller, some_messages)
    )
    found: list[TaskRecord | MessageRecord] = [
        *(task for task in tasks if task.created_at >= since),
        *messages,
    ]
    found.sort(key=lambda item: (item.created_at, item.seq), reverse=True)
    by_network = {caller.network_id: caller for caller in callers}
    shapes: list[MessageShape] = []
    size = 0
    for item in found[:limit]:
        if isinstance(item, TaskRecord):
            text = (await hub.reports.contents([item]))[0].text
            kind = "broadcast" if item.broadcast else "task"
            to, priority, task_cursor = item.node, item.priority.value, str(item.seq)
        else:
            text = (await hub.messages.get(by_network[item.network_id], item.id)).text
            kind, to, priority, message_cursor = item.kind, item.to, "normal", str(item.seq)
        shapes.append(
            MessageShape(
                id=item.id,
                from_alias=item.sender,
                to_alias=to,
                type=kind,
                priority=priority,
                content=text if item.readable else None,
                created_at=item.created_at,
                network_id=item.network_id,
            )
        )
        if (size := size + len(text)) > PAGE_CHARACTERS:
            break
    more = len(found) > len(shapes)
    return MessagesReply(
        messages=shapes, next_cursor=f"{task_cursor}.{message_cursor}" if more else None
    )


@router.get("/completions")
async def list_completions(
    hub: Services, callers: Readers, since: Stamp | None = None, cursor: Word = None
) -> Body:
    since = since or shared_calls.hours_ago(24)
    return await shared_calls.completions(hub, callers, None, since, 100, cursor or None)
