"""Our tasks as the SDK's."""

import base64

from a2a import types
from google.protobuf.json_format import ParseDict

from hub.api.a2a.visit import Visit
from hub.protocol.a2a import Json, file_facts, file_notice, task_json
from hub.protocol.files import FileRef
from hub.protocol.tasks import Task
from hub.store.records import TaskRecord


def history_length(request: types.SendMessageConfiguration | types.GetTaskRequest) -> int | None:
    return request.history_length if request.HasField("history_length") else None


async def shown(visit: Visit, record: TaskRecord, history: int | None = None) -> types.Task:
    return ParseDict(await shown_json(visit, record, history), types.Task())


async def shown_json(visit: Visit, record: TaskRecord, history: int | None) -> Json:
    """With the content of the files that the node has just sent. The history only names files."""
    task = await visit.hub.tasks.whole(visit.caller, record)
    contents = {
        file: await visit.hub.files.download(visit.caller, task.id, file.cid)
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
    return next((said.files for said in reversed(task.remarks) if said.role == "node"), [])
