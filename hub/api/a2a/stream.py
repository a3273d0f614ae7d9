"""A task's progress as A2A events: its status, and live output that grows into the result."""

import asyncio
import contextlib
import io
from collections.abc import AsyncGenerator

from a2a import types
from a2a.server.events import Event

from hub.api.a2a.request import A2aRequest, is_settled
from hub.api.a2a.tasks import shown
from hub.protocol.a2a import REPLY, is_fresh_quote
from hub.protocol.errors import AnetError
from hub.protocol.tasks.lifecycle import State
from hub.store.records import TaskRecord
from hub.support.background import spawn


class _Reply:
    """One run's artifact, as the client has it so far."""

    def __init__(self, task: TaskRecord) -> None:
        self.attempt = task.attempt
        self._task = task
        self._sent = io.StringIO(newline="")

    def more(self, text: str) -> types.TaskArtifactUpdateEvent:
        artifact = types.Artifact(artifact_id=REPLY, parts=[types.Part(text=text)])
        event = self._event(artifact, append=self._sent.tell() > 0)
        self._sent.write(text)
        return event

    def last(self, result: types.Artifact) -> types.TaskArtifactUpdateEvent:
        """The rest of the result, or all of it in place of output that turned out otherwise."""
        sent, first = self._sent.getvalue(), result.parts[0]
        continues = bool(sent) and first.text.startswith(sent)
        if continues:
            first.text = first.text[len(sent) :]
        event = self._event(result, append=continues)
        event.last_chunk = True
        return event

    def _event(self, artifact: types.Artifact, append: bool) -> types.TaskArtifactUpdateEvent:
        return types.TaskArtifactUpdateEvent(
            task_id=self._task.id,
            context_id=self._task.context_id,
            artifact=artifact,
            append=append,
        )


# A short queue makes a fast node wait for a slow client.
_News = asyncio.Queue[TaskRecord | tuple[_Reply, str] | Exception]


async def progress(
    visit: A2aRequest, task: TaskRecord, history: int | None = None
) -> AsyncGenerator[Event, None]:
    if is_fresh_quote(task):  # A client would stop reading at `input-required`.
        task = await visit.settled(task, lambda later: not is_fresh_quote(later))
    told = await shown(visit, task, history)
    yield told
    if is_settled(task):
        return
    news: _News = asyncio.Queue(4)
    watching = spawn(_watch(visit, task, news), "Watching a task for an A2A stream")
    listening: asyncio.Task[None] | None = None
    reply = _Reply(task)
    try:
        while not is_settled(task):
            if listening and reply.attempt != task.attempt:
                listening.cancel()
                listening, reply = None, _Reply(task)  # Its last words are then passed over.
            if listening is None and task.state is State.RUNNING:
                reply = _Reply(task)
                listening = spawn(_listen(visit, task, reply, news), "Passing on live output")
            item = await news.get()
            if isinstance(item, Exception):
                raise item
            if isinstance(item, tuple):
                if item[0] is reply:
                    yield reply.more(item[1])
                continue
            task, now = item, await shown(visit, item, history=0)
            for artifact in now.artifacts:
                yield reply.last(artifact)
            if _gist(now) != _gist(told):
                yield types.TaskStatusUpdateEvent(
                    task_id=now.id,
                    context_id=now.context_id,
                    status=now.status,
                    metadata=now.metadata,
                )
            told = now
    finally:
        watching.cancel()
        if listening:
            listening.cancel()


def _gist(task: types.Task) -> object:
    return task.status.state, list(task.status.message.parts)


async def _watch(visit: A2aRequest, task: TaskRecord, news: _News) -> None:
    try:
        async with contextlib.aclosing(visit.changes(task)) as changes:
            async for change in changes:
                if change:
                    await news.put(change)
    except Exception as error:
        await news.put(error)


async def _listen(visit: A2aRequest, task: TaskRecord, reply: _Reply, news: _News) -> None:
    with contextlib.suppress(AnetError):  # Without live output the result still comes, whole.
        output = await visit.hub.requests.output(visit.caller, task.id)
        async with contextlib.aclosing(output):
            async for chunk in output:
                if chunk.text:
                    await news.put((reply, chunk.text))
