"""Track a remote A2A task's status and artifacts from its events."""

import asyncio

from a2a.types import Artifact, Message, Part, StreamResponse, Task, TaskState, TaskStatus
from google.protobuf.struct_pb2 import Struct

from hub.protocol import limits
from hub.protocol.tasks.models import Step
from node.runtimes.a2a.parts import text_of
from node.runtimes.base import Output
from node.runtimes.support.redact import shorten

REASON_KEY = "anet.reason"

_UNDER_WAY = (
    TaskState.TASK_STATE_UNSPECIFIED,
    TaskState.TASK_STATE_SUBMITTED,
    TaskState.TASK_STATE_WORKING,
)


class A2aProgress:
    def __init__(self, output: Output, context_id: str, task_id: str) -> None:
        self.context_id = context_id
        self.task_id = task_id
        self.status = TaskStatus()
        self.reason = ""
        """Why the task did not complete, if the agent is an anet node."""
        self.heard = asyncio.Event()
        self._output = output
        self._artifacts: dict[str, list[Part]] = {}
        self._step: Step | None = None

    @property
    def under_way(self) -> bool:
        return self.status.state in _UNDER_WAY

    @property
    def remark(self) -> str:
        return text_of(self.status.message.parts, between="\n")

    @property
    def result(self) -> str:
        """The text of the artifacts, or else of the last status message."""
        return "\n\n".join(filter(None, map(text_of, self._artifacts.values()))) or self.remark

    @property
    def parts(self) -> list[Part]:
        in_artifacts = [part for parts in self._artifacts.values() for part in parts]
        return [*in_artifacts, *self.status.message.parts]

    def take(self, event: StreamResponse) -> None:
        if event.HasField("task"):
            self.take_task(event.task)
        elif event.HasField("message"):
            self._take_message(event.message)
        elif event.HasField("status_update"):
            self._name(event.status_update.context_id, event.status_update.task_id)
            self._take_status(event.status_update.status)
            self._take_reason(event.status_update.metadata)
        elif event.HasField("artifact_update"):
            update = event.artifact_update
            self._name(update.context_id, update.task_id)
            self._take_artifact(update.artifact, update.append)

    def take_task(self, task: Task) -> None:
        self._name(task.context_id, task.id)
        self._take_status(task.status)
        self._take_reason(task.metadata)
        for artifact in task.artifacts:
            self._take_artifact(artifact, append=False)
            # The whole task has the true order, whichever of them we heard of first.
            self._artifacts[artifact.artifact_id] = self._artifacts.pop(artifact.artifact_id)

    def _name(self, context_id: str, task_id: str) -> None:
        self.context_id = context_id or self.context_id
        self.task_id = task_id or self.task_id
        self.heard.set()

    def _take_message(self, message: Message) -> None:
        """Treat a message that has no task as a completed answer."""
        self._name(message.context_id, "")
        self._take_status(TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=message))

    def _take_reason(self, metadata: Struct) -> None:
        self.reason = metadata.fields[REASON_KEY].string_value if REASON_KEY in metadata else ""

    def _take_status(self, status: TaskStatus) -> None:
        self.status = status
        step = self._step
        if self.under_way and self.remark:
            title = shorten(self.remark, limits.STEP_CHARACTERS)
            step = Step(id="status", title=title, status="running")
        elif step and not self.under_way:
            step = step.model_copy(update={"status": "done"})
        if step and step != self._step:
            self._output.step(step)
            self._step = step

    def _take_artifact(self, artifact: Artifact, append: bool) -> None:
        if self._artifacts and artifact.artifact_id not in self._artifacts:
            self._output.write("\n\n")
        parts, text = self._artifacts.setdefault(artifact.artifact_id, []), text_of(artifact.parts)
        if not append:
            # Live output cannot be taken back, so only what extends it is shown.
            before = text_of(parts)
            text = text[len(before) :] if text.startswith(before) else ""
            parts.clear()
        parts.extend(artifact.parts)
        if text:
            self._output.write(text)
