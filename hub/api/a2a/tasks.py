"""Convert tasks to a2a-sdk's types, one at a time or as a page of `ListTasks`."""

import base64
from datetime import UTC

from a2a import types
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import InvalidParamsError
from a2a.utils.task import validate_history_length, validate_page_size
from google.protobuf.json_format import ParseDict

from hub.api.a2a.request import A2aRequest
from hub.protocol.a2a import Json, file_facts, file_notice, states_named, task_json
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.models import Task, TaskSummary
from hub.store.records import TaskRecord


def history_length(request: types.SendMessageConfiguration | types.GetTaskRequest) -> int | None:
    return request.history_length if request.HasField("history_length") else None


async def shown(call: A2aRequest, record: TaskRecord, history: int | None = None) -> types.Task:
    return ParseDict(await shown_json(call, record, history), types.Task())


async def shown_json(call: A2aRequest, record: TaskRecord, history: int | None) -> Json:
    """Convert a task to A2A JSON. Only the node's latest files include their content."""
    task = await call.hub.tasks.whole(call.caller, record)
    contents = {
        file: await call.hub.files.download(call.caller, task.id, file.cid)
        for file in _latest_files(task)
    }

    def part(file: FileRef) -> Json:
        if file not in contents:
            return file_notice(file)
        return file_facts(file) | {"raw": base64.b64encode(contents[file]).decode()}

    return task_json(task, "requester", history, part)


def _latest_files(task: Task) -> list[FileRef]:
    if task.state.ended:
        return task.result_files
    return task.node_remark.files if task.node_remark else []


async def list_tasks(call: A2aRequest, wanted: types.ListTasksRequest) -> types.ListTasksResponse:
    size = wanted.page_size if wanted.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    validate_page_size(size)
    validate_history_length(wanted)
    if wanted.status not in types.TaskState.values():
        raise InvalidParamsError("The status is none of A2A's; name a TASK_STATE.")
    states = states_named(types.TaskState.Name(wanted.status))
    if wanted.status and not states:
        return types.ListTasksResponse(page_size=size)
    since = wanted.status_timestamp_after
    page = await call.page(
        state=states,
        context_id=wanted.context_id or None,
        changed_since=since.ToDatetime(UTC) if wanted.HasField("status_timestamp_after") else None,
        cursor=wanted.page_token or None,
        limit=size,
    )
    return types.ListTasksResponse(
        tasks=[await _listed(call, task, wanted) for task in page.tasks],
        next_page_token=page.next_cursor,
        page_size=size,
        total_size=page.total,
    )


async def _listed(
    call: A2aRequest, task: TaskSummary, wanted: types.ListTasksRequest
) -> types.Task:
    if wanted.include_artifacts or wanted.history_length:
        task = await call.hub.tasks.get(call.caller, task.id)
    shown = task_json(
        task, "requester", wanted.history_length, with_result=wanted.include_artifacts
    )
    return ParseDict(shown, types.Task())
