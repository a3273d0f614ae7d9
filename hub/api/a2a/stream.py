"""Stream a task's progress as A2A events: its status, its live output, and its result."""

import contextlib
from collections.abc import AsyncGenerator
from functools import partial

from a2a import types
from a2a.server.events import Event

from hub.api.a2a.request import A2aRequest, is_settled
from hub.api.a2a.tasks import shown
from hub.client.follower import Changed, NewAttempt, TaskFollower, TaskSource
from hub.protocol.a2a import REPLY, is_fresh_quote
from hub.protocol.tasks.models import Chunk
from hub.store.records import TaskRecord


async def progress(
    call: A2aRequest, task: TaskRecord, history: int | None = None
) -> AsyncGenerator[Event, None]:
    if is_fresh_quote(task):  # A client would stop reading at `input-required`.
        task = await call.settled(task, lambda later: not is_fresh_quote(later))
    told = await shown(call, task, history)
    yield told
    source = TaskSource(call.changes, partial(_output, call))
    update = partial(types.TaskArtifactUpdateEvent, task_id=task.id, context_id=task.context_id)
    begun = False
    async with TaskFollower(source, task, until=is_settled) as follower:
        async for event in follower:
            match event:
                case NewAttempt():
                    begun = False
                case Chunk(text=text) if text:
                    artifact = types.Artifact(artifact_id=REPLY, parts=[types.Part(text=text)])
                    yield update(artifact=artifact, append=begun)
                    begun = True
                case Changed(before=TaskRecord()):
                    now = await shown(call, follower.task, history=0)
                    for artifact in now.artifacts:
                        # The rest of the result, or all of it in place of other output.
                        rest = follower.rest_of(artifact.parts[0].text) if begun else None
                        if rest is not None:
                            artifact.parts[0].text = rest
                        yield update(artifact=artifact, append=rest is not None, last_chunk=True)
                    if _gist(now) != _gist(told):
                        yield types.TaskStatusUpdateEvent(
                            task_id=now.id,
                            context_id=now.context_id,
                            status=now.status,
                            metadata=now.metadata,
                        )
                    told = now


def _gist(task: types.Task) -> object:
    return task.status.state, list(task.status.message.parts)


async def _output(call: A2aRequest, task: TaskRecord) -> AsyncGenerator[Chunk, None]:
    output = await call.hub.requests.output(call.caller, task.id)
    async with contextlib.aclosing(output):
        async for chunk in output:
            yield chunk
