"""One turn with an A2A agent."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import cast

from a2a import types
from a2a.types import TaskState
from a2a.utils.constants import TERMINAL_TASK_STATES

from hub.protocol import limits
from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.trails import loop_error
from node.runtimes.a2a.client import RemoteAgent, TurnedAway, connect
from node.runtimes.a2a.parts import parts_of, save_files
from node.runtimes.a2a.progress import A2aProgress
from node.runtimes.a2a.site import Site
from node.runtimes.base import NeedsInput, RemoteTaskNotes, Turn
from node.runtimes.support.redact import quote
from node.worker.live_output import result_too_large

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.05, 2.0
_CANCEL_SECONDS = 3
_ENDINGS = {
    TaskState.TASK_STATE_FAILED: "failed",
    TaskState.TASK_STATE_REJECTED: "rejected the task",
    TaskState.TASK_STATE_CANCELED: "canceled the task",
    TaskState.TASK_STATE_AUTH_REQUIRED: "needs an authorization that anet cannot give",
}


class _Memory(Model):
    """The remote context id, stored as the conversation's agent id."""

    context_id: str = ""


async def call(site: Site, turn: Turn) -> str:
    assert turn.remote_tasks
    with turn.remote_tasks.following(turn.task_id) as asking:
        if not turn.answering:  # It is a retry, which starts a new remote task.
            asking = ""
            await turn.remote_tasks.give_up(turn.task_id)
        async with contextlib.AsyncExitStack() as stack:
            try:
                agent = await stack.enter_async_context(connect(site, turn.env))
            except AnetError as error:
                raise _unsent(error, turn) from None
            progress = A2aProgress(turn.output, (await _recall(turn)).context_id, asking)
            return await _Call(agent, turn, turn.remote_tasks, progress).result()


def _unsent(error: AnetError, turn: Turn) -> AnetError:
    """Mark an error as safe to requeue, except for an answer, whose task would restart."""
    return AnetError(error.reason, error.message, at_fault=None if turn.answering else "node")


async def _recall(turn: Turn) -> _Memory:
    with contextlib.suppress(ValueError):  # None, or another runtime's.
        return _Memory.model_validate_json(await turn.conversation.agent_id() or "")
    return _Memory()


@dataclass(eq=False, repr=False)
class _Call:
    _agent: RemoteAgent
    _turn: Turn
    _remote_tasks: RemoteTaskNotes
    _progress: A2aProgress
    _canceled: bool = False

    async def result(self) -> str:
        progress, parts = self._progress, await asyncio.to_thread(parts_of, self._turn)
        following = asyncio.create_task(self._follow(parts))
        try:
            await asyncio.shield(following)
            files = await asyncio.to_thread(save_files, progress.parts, self._turn)
            if progress.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
                raise NeedsInput(progress.remark or "The agent needs more input.")
            return self._outcome(files)
        except (AnetError, asyncio.CancelledError) as error:
            if isinstance(error, TurnedAway) and not progress.heard.is_set():
                raise _unsent(error, self._turn) from None
            await self._withdraw(following)
            raise
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
            await self._remember()

    async def _follow(self, parts: list[types.Part]) -> None:
        progress, answering = self._progress, bool(self._progress.task_id)
        message = types.Message(
            message_id=str(uuid.uuid4()),
            role=types.Role.ROLE_USER,
            parts=parts,
            context_id=progress.context_id,
            task_id=progress.task_id,
        )
        # A new task's id is needed early, to cancel it. An answered one would still be asking.
        configuration = types.SendMessageConfiguration(
            history_length=0, return_immediately=not (self._agent.streams or answering)
        )
        with self._agent.explained():
            await self._send(
                types.SendMessageRequest(
                    message=message,
                    configuration=configuration,
                    metadata=self._turn.trail.through(self._turn.hub_tools.token).metadata,
                )
            )
            if self._agent.streams and progress.under_way:
                raise self._agent.site.cut_off()
            if self._agent.streams and answering and progress.status.state in TERMINAL_TASK_STATES:
                await self._look()  # The stream left out what it had made before it asked.
            pause = _FIRST_POLL_SECONDS
            while progress.under_way:
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_POLL_SECONDS)
                await self._look()

    async def _send(self, request: types.SendMessageRequest) -> None:
        progress = self._progress
        events = cast(
            "AsyncGenerator[types.StreamResponse, None]", self._agent.client.send_message(request)
        )
        async with contextlib.aclosing(events):
            async for event in events:
                first = not progress.heard.is_set()
                progress.take(event)
                if first:
                    await self._remember()
                # A stream may open with the task as it stood before our answer.
                stale = first and request.message.task_id and event.HasField("task")
                if not (progress.under_way or stale or event.HasField("artifact_update")):
                    return

    async def _look(self) -> None:
        request = types.GetTaskRequest(id=self._progress.task_id, history_length=0)
        self._progress.take_task(await self._agent.client.get_task(request))

    async def _remember(self) -> None:
        progress, task_id = self._progress, self._turn.task_id
        if self._canceled or progress.status.state in TERMINAL_TASK_STATES:
            await self._remote_tasks.ended(task_id)
        elif progress.task_id:
            await self._remote_tasks.opened(task_id, progress.task_id)
        memory = _Memory(context_id=progress.context_id)
        await self._turn.conversation.save_agent_id(memory.model_dump_json())

    def _outcome(self, files: int) -> str:
        progress = self._progress
        with self._agent.explained():
            result, said = progress.result, quote(progress.remark, self._turn.env)
        if progress.status.state != TaskState.TASK_STATE_COMPLETED:
            if loop := loop_error(self._agent.site, progress.reason):
                raise loop
            ending = _ENDINGS.get(progress.status.state, "ended in a state that A2A does not have")
            raise AnetError(
                Reason.BACKEND_FAILED,
                f"{self._agent.site} {ending}, "
                + (f'saying "{said}"' if said else "giving no reason")
                + "; retry the task, or ask the agent's owner.",
            )
        if len(result.encode()) > limits.RESULT_BYTES:
            raise result_too_large()
        if not (files or result.strip()):
            raise AnetError(
                Reason.BACKEND_FAILED, f"{self._agent.site} gave an empty answer; retry the task."
            )
        return result

    async def _withdraw(self, following: asyncio.Task[None]) -> None:
        """Try to cancel the remote task, since nobody will read its answer."""
        progress = self._progress
        try:
            async with asyncio.timeout(_CANCEL_SECONDS):
                if not (progress.task_id or following.done()):
                    await progress.heard.wait()
                if progress.task_id and progress.status.state not in TERMINAL_TASK_STATES:
                    await self._agent.cancel(progress.task_id)
                    self._canceled = True
        except (AnetError, TimeoutError) as error:
            cause = str(error) or "It gave no answer."
            self._turn.log.warning("The remote task is not canceled yet. %s", cause)
