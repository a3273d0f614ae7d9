"""The `prompt` method: send a task, and stream its output to the caller."""

import base64
import contextlib
import time
import uuid
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, StringConstraints

from hub.client.follower import Changed, NewAttempt, TaskFollower, TaskSource, Unchanged
from hub.protocol.agent_url import frames
from hub.protocol.agent_url.frames import Code, Frame, RpcError, Wire, call
from hub.protocol.base import build
from hub.protocol.limits import MIB
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Chunk, NewTask, Task, TaskSummary
from hub.protocol.tasks.public_errors import outsiders_detail
from hub.protocol.tasks.trails import TRAIL_KEY
from hub.protocol.tasks.work import Attempt
from node.gateway.context import CallContext, ExposedAgent, Params
from node.gateway.conversations import GatewayConversation
from node.gateway.folders import folder_inside

SessionId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,127}$")]

_FILES_BYTES = 64 * MIB
_CHUNK_CHARACTERS = 64 * 1024
_BORROWING = ("session_ticket", "materials", "active_flow", "borrower")


class PromptParams(Params):
    agent: str
    message: str
    session_id: SessionId | None = None
    cwd: str | None = None
    cwd_required: bool = False
    session_ticket: object = None
    materials: object = None
    active_flow: object = None
    borrower: object = None
    meta: object = Field(None, alias="_meta")


async def prompt(context: CallContext, asked: PromptParams, wire: Wire) -> Frame:
    if any(getattr(asked, name) for name in _BORROWING):
        raise RpcError(
            Code.BAD_PARAMS,
            "This gateway takes no sessionTicket, materials, activeFlow or borrower; "
            "leave them out, and continue with a sessionId.",
        )
    agent = context.agent(asked.agent)
    conversation = await _conversation(context, agent, asked)
    new = build(
        NewTask,
        to=agent.aid,
        text=asked.message,
        message_id=str(uuid.uuid4()),
        context_id=conversation.context_id,
        continues=conversation.asking,
        trail=asked.meta.get(TRAIL_KEY) if isinstance(asked.meta, dict) else None,
        guest=context.caller.as_guest(conversation.folder),
    )
    turn = _Turn(context, agent, conversation, wire)
    prompts, network_id = context.gateway.prompts, agent.hub.connection.network_id
    async with prompts.send(agent.hub, new, context.caller.account, network_id) as sent:
        task, rest = await turn.follow(sent)
        await prompts.answered(task)
    return await turn.result(task, rest)


async def _conversation(
    context: CallContext, agent: ExposedAgent, asked: PromptParams
) -> GatewayConversation:
    if asked.session_id:
        known = await context.gateway.conversations.get(context.caller.account, asked.session_id)
        if known.aid != agent.aid:
            raise RpcError(
                Code.BAD_PARAMS,
                "That session is with another agent; ask that one.",
                reason=frames.UNKNOWN_SESSION,
            )
        return known
    # aginx's clients send their own directory, which mostly does not exist here.
    chosen = asked.cwd and context.caller.authenticated
    folder = folder_inside(agent.config.workdir, asked.cwd or "") if chosen else None
    if asked.cwd and asked.cwd_required and not folder:
        raise RpcError(
            Code.BAD_PARAMS,
            "That is no folder in the agent's working directory; correct --cwd, or leave it out."
            if chosen
            else "Choosing a folder needs a token; leave --cwd out, or ask the owner for one.",
        )
    inside = folder and str(folder.relative_to(agent.config.workdir.resolve()))
    return GatewayConversation(account=context.caller.account, aid=agent.aid, folder=inside)


@dataclass(eq=False, repr=False)
class _Turn:
    _context: CallContext
    _agent: ExposedAgent
    _conversation: GatewayConversation
    _wire: Wire
    _started: float = field(default_factory=time.monotonic)

    async def follow(self, task: TaskSummary) -> tuple[Task, str]:
        """Stream the turn. Return its task, and the part of the answer that is still unsent."""
        await self._context.gateway.conversations.add_turn(self._conversation, task)
        self._context.sessions.add(self._conversation.id)
        source = TaskSource(self._changes, self._output, lambda error: error.transient)
        async with TaskFollower(source, task, until=_is_loaded, drain=True) as follower:
            async for event in follower:
                match event:
                    case Chunk(text=text):
                        await self._chunk(text)
                    case NewAttempt(had_text=True):
                        await self._chunk("\n\n")
                    case Changed(task) | Unchanged(task) if task.state is State.HELD:
                        await self._chunk("", status="held")
                    case Changed(moved=True):
                        pass
                    case _ if not _is_loaded(follower.task):
                        await self._chunk("")  # Clients give up on a gateway that says nothing.
        assert isinstance(follower.task, Task)
        # Clients show the chunks alone, so these have to end with the answer.
        return follower.task, follower.ending(_answer(follower.task), gap="\n\n")

    async def _changes(self, task: TaskSummary) -> AsyncGenerator[TaskSummary, None]:
        hub, seconds = self._agent.hub, frames.HEARTBEAT_SECONDS
        while True:
            news = hub.task(task.id) if _is_over(task) else hub.wait(task.id, seconds, task.version)
            yield (task := await news)

    async def _output(self, task: TaskSummary) -> AsyncGenerator[Chunk, None]:
        """Read from the node itself, so the words take no detour through a hub elsewhere."""
        node = self._agent.node
        # What an agent says between tools is about this machine, and not part of its answer.
        only_answers = node.profile.runtime and node.profile.runtime.only_answers
        output = node.worker.outputs.get(Attempt(task_id=task.id, number=task.attempt))
        if output and (self._context.caller.authenticated or only_answers):
            async with contextlib.aclosing(output.follow()) as batches:
                async for chunks in batches:
                    yield Chunk(text="".join(chunk.text for chunk in chunks))

    async def _chunk(self, text: str, **more: str) -> None:
        params = {"text": text, "sessionId": self._conversation.id, **more}
        await self._wire.send(call("chunk", params))

    async def result(self, task: Task, rest: str) -> Frame:
        asks, answer = task.state is State.INPUT_REQUIRED, _answer(task)
        if task.state is State.CANCELED:
            return {"stopReason": "cancelled", "sessionId": self._conversation.id, "response": ""}
        if not (asks or task.state is State.COMPLETED):
            raise self._failure(task)
        conversations = self._context.gateway.conversations
        await conversations.answered(self._conversation, answer, task.id if asks else None)
        for start in range(0, len(rest), _CHUNK_CHARACTERS):
            await self._chunk(rest[start : start + _CHUNK_CHARACTERS])
        result = {
            "stopReason": "end_turn",
            "sessionId": self._conversation.id,
            "response": answer,
            "durationMs": round((time.monotonic() - self._started) * 1000),
        }
        if task.cost is not None and self._context.caller.standing == "owner":
            result["costUsd"] = task.cost
        if task.result_files:
            result["files"] = await self._files(task)
        return result

    def _failure(self, task: Task) -> RpcError:
        detail = task.detail
        if self._context.caller.standing != "owner":
            detail = outsiders_detail(task.state, task.reason, detail)
        return RpcError(
            Code.REFUSED if task.state is State.REJECTED else Code.FAILED,
            detail or f"The task is {task.state}.",
            reason=task.reason,
            sessionId=self._conversation.id,
        )

    async def _files(self, task: Task) -> list[Frame]:
        if sum(file.size for file in task.result_files) > _FILES_BYTES:
            raise RpcError(
                Code.FAILED,
                f"The answer's files are over the limit of {_FILES_BYTES // MIB} MiB; "
                f"the agent's owner can fetch them with `anet pull {task.id}`.",
            )
        files = []
        for file in task.result_files:
            content = await self._agent.hub.connection.download(task.id, file.cid)
            files.append({"name": file.name, "contentBase64": base64.b64encode(content).decode()})
        return files


def _is_over(task: TaskSummary) -> bool:
    return task.state.ended or task.state is State.INPUT_REQUIRED


def _is_loaded(task: TaskSummary) -> bool:
    return _is_over(task) and isinstance(task, Task)


def _answer(task: Task) -> str:
    question = task.node_remark if task.state is State.INPUT_REQUIRED else None
    return question.text if question else task.result or ""
