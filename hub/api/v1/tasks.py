"""Routes for tasks."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from hub.api.context import InNetwork, Services
from hub.api.sse import STREAMED, EventStream, data_frame
from hub.protocol.base import Name
from hub.protocol.tasks.bulk import BulkOrder, BulkResult, Count, CountQuery
from hub.protocol.tasks.models import (
    Broadcast,
    NewRemark,
    NewTask,
    Task,
    TaskFilter,
    TaskPage,
    TaskSummary,
    Work,
)

router = APIRouter(prefix="/v1", tags=["tasks"])


@router.post("/tasks")
async def send_task(hub: Services, caller: InNetwork, task: NewTask) -> TaskSummary:
    return await hub.sending.task(caller, task)


@router.post("/broadcasts")
async def broadcast(hub: Services, caller: InNetwork, work: Work) -> Broadcast:
    return await hub.sending.broadcast(caller, work)


@router.get("/tasks")
async def list_tasks(
    hub: Services, caller: InNetwork, wanted: Annotated[TaskFilter, Query()]
) -> TaskPage:
    return await hub.tasks.page(caller, wanted)


@router.get("/tasks/count")
async def count_tasks(
    hub: Services, caller: InNetwork, query: Annotated[CountQuery, Query()]
) -> Count:
    """How many tasks a cancel or a retry with this selection would reach."""
    return await hub.bulk.count(caller, query)


@router.post("/tasks/cancel")
async def cancel_tasks(hub: Services, caller: InNetwork, order: BulkOrder) -> BulkResult:
    return await hub.bulk.carry_out(caller, "cancel", order)


@router.post("/tasks/retry")
async def retry_tasks(hub: Services, caller: InNetwork, order: BulkOrder) -> BulkResult:
    return await hub.bulk.carry_out(caller, "retry", order)


@router.get("/tasks/{task_id}")
async def get_task(hub: Services, caller: InNetwork, task_id: str) -> Task:
    return await hub.tasks.get(caller, task_id)


@router.get("/tasks/{task_id}/wait")
async def wait_for_task(
    hub: Services,
    caller: InNetwork,
    task_id: str,
    seconds: Annotated[float, Query(ge=0, le=60)] = 30,
    after: Annotated[int | None, Query(description="Wait for a higher version instead.")] = None,
) -> TaskSummary:
    return await hub.waits.wait(caller, task_id, seconds, after)


@router.get("/tasks/{task_id}/result")
async def wait_for_result(
    hub: Services,
    caller: InNetwork,
    task_id: str,
    seconds: Annotated[float, Query(ge=0, le=60)] = 30,
) -> Task:
    """Waits like `wait`, and gives the whole task."""
    return await hub.tasks.whole(caller, await hub.waits.wait(caller, task_id, seconds))


@router.get("/tasks/{task_id}/output", **STREAMED)
async def follow_output(hub: Services, caller: InNetwork, task_id: str) -> Response:
    return EventStream(await hub.requests.output(caller, task_id), data_frame)


@router.post("/tasks/{task_id}/cancel")
async def cancel_task(hub: Services, caller: InNetwork, task_id: str) -> TaskSummary:
    return await hub.tasks.cancel(caller, task_id)


@router.post("/tasks/{task_id}/retry")
async def retry_task(hub: Services, caller: InNetwork, task_id: str) -> TaskSummary:
    return await hub.retries.retry(caller, task_id)


@router.post("/tasks/{task_id}/continue")
async def continue_task(hub: Services, caller: InNetwork, task_id: str) -> TaskSummary:
    return await hub.retries.continue_task(caller, task_id)


@router.post("/tasks/{task_id}/interrupt")
async def interrupt_with_task(hub: Services, caller: InNetwork, task_id: str) -> TaskSummary:
    return await hub.tasks.interrupt(caller, task_id)


@router.post("/tasks/{task_id}/reassign")
async def reassign_task(
    hub: Services, caller: InNetwork, task_id: str, to: Annotated[Name, Body(embed=True)]
) -> TaskSummary:
    return await hub.retries.reassign(caller, task_id, to)


@router.post("/tasks/{task_id}/approve")
async def approve_task(
    hub: Services,
    caller: InNetwork,
    task_id: str,
    version: Annotated[int | None, Body(embed=True)] = None,
) -> TaskSummary:
    return await hub.tasks.approve(caller, task_id, version)


@router.post("/tasks/{task_id}/reject")
async def reject_task(
    hub: Services,
    caller: InNetwork,
    task_id: str,
    why: Annotated[Name | None, Body(embed=True)] = None,
) -> TaskSummary:
    return await hub.tasks.reject(caller, task_id, why)


@router.post("/tasks/{task_id}/remarks")
async def follow_up(
    hub: Services, caller: InNetwork, task_id: str, remark: NewRemark
) -> TaskSummary:
    return await hub.remarks.follow_up(caller, task_id, remark)
