"""The methods that list, read and delete a caller's own conversations."""

from datetime import UTC, datetime

from pydantic import Field

from hub.protocol import limits
from hub.protocol.agent_url.frames import Code, Frame, RpcError
from hub.protocol.errors import Reason, ignoring
from hub.protocol.tasks.models import Task
from node.gateway.context import CallContext, ExposedAgent, Params
from node.gateway.conversations import GatewayConversation
from node.gateway.methods.prompt import SessionId

_MESSAGES_BYTES = 16 * limits.MIB


class OfAgent(Params):
    agent: str


class OfAgentId(Params):
    agent_id: str


class OfAnyAgent(Params):
    agent_id: str | None = None


class OfSession(Params):
    session_id: SessionId


class MessagesParams(OfSession):
    limit: int = Field(10, ge=1, le=limits.PAGE_ROWS)


async def sessions_list(context: CallContext, asked: OfAgent) -> Frame:
    rows = [
        {
            "sessionId": found.id,
            "title": found.title,
            "lastTs": datetime.fromtimestamp(found.updated_at, UTC).isoformat(),
            "turns": found.turns,
        }
        for found, _ in await _conversations(context, asked.agent)
    ]
    return {"sessions": rows}


async def list_conversations(context: CallContext, asked: OfAgentId) -> Frame:
    return {"conversations": await _rows(context, asked.agent_id)}


async def list_sessions(context: CallContext, asked: OfAnyAgent) -> Frame:
    return {"sessions": await _rows(context, asked.agent_id)}


async def get_messages(context: CallContext, asked: MessagesParams) -> Frame:
    conversations = context.gateway.conversations
    conversation = await conversations.get(context.caller.account, asked.session_id)
    hub, messages = context.agent(conversation.aid).hub, list[Frame]()
    for task_id in await conversations.latest_tasks(conversation, asked.limit):
        with ignoring(Reason.TASK_NOT_FOUND):
            messages = [*_said_in(await hub.task(task_id)), *messages][-asked.limit :]
        if sum(len(message["content"]) for message in messages) > _MESSAGES_BYTES:
            raise RpcError(
                Code.TOO_LARGE,
                f"Those messages are over {_MESSAGES_BYTES // limits.MIB} MiB; lower `limit`.",
            )
        if len(messages) == asked.limit:
            break
    return {"messages": messages}


async def delete_conversation(context: CallContext, asked: OfSession) -> Frame:
    conversations = context.gateway.conversations
    await conversations.delete(await conversations.get(context.caller.account, asked.session_id))
    return {"success": True}


def _said_in(task: Task) -> list[Frame]:
    said = [("user", task.text)]
    said += [("user" if r.role == "sender" else "assistant", r.text) for r in task.remarks]
    said += [] if task.result is None else [("assistant", task.result)]
    return [{"role": role, "content": text} for role, text in said]


async def _conversations(
    context: CallContext, name: str | None
) -> list[tuple[GatewayConversation, ExposedAgent]]:
    agents = {agent.aid: agent for agent in ([context.agent(name)] if name else context.agents())}
    among = None if context.caller.authenticated else context.sessions
    found = await context.gateway.conversations.of(context.caller.account, among)
    return [(each, agents[each.aid]) for each in found if each.aid in agents]


async def _rows(context: CallContext, name: str | None) -> list[Frame]:
    sees_paths = context.caller.sys
    return [
        {
            "sessionId": found.id,
            "agentId": agent.alias,
            "workdir": str(agent.config.workdir / (found.folder or "")) if sees_paths else "",
            "title": found.title,
            "lastMessage": found.last_message,
            "createdAt": round(found.created_at * 1000),
            "updatedAt": round(found.updated_at * 1000),
        }
        for found, agent in await _conversations(context, name)
    ]
