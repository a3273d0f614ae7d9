"""Claude Code over its own stream-json protocol, with nothing else installed."""

import asyncio
from functools import partial

from node.runtimes.claude.events import Event
from node.runtimes.claude.runtime import ClaudeRuntime
from node.runtimes.claude.session import ClaudeSession, control_request
from node.runtimes.support.background import side_tasks


class ClaudeCli(ClaudeRuntime):
    async def converse(self, session: ClaudeSession) -> None:
        await session.check_servers(partial(_server_status, session))
        # `client_composed` keeps "/clear" and "@path" in a task from being acted on.
        message = {"role": "user", "content": session.turn.text}
        session.send({"type": "user", "message": message, "client_composed": True})
        answering: dict[str, asyncio.Task[None]] = {}
        async with side_tasks() as tasks:
            while session.result is None:
                match await session.receive():
                    case {"type": "control_request", "request_id": key, "request": request}:
                        answering[key] = tasks.create_task(_respond(session, key, request))
                    case {"type": "control_cancel_request", "request_id": key} if key in answering:
                        answering.pop(key).cancel()


async def _server_status(session: ClaudeSession) -> Event:
    session.send(control_request("mcp_status"))
    while True:
        match await session.receive():
            case {"type": "control_response", "response": dict(reply)}:
                return reply.get("response") or {}


async def _respond(session: ClaudeSession, request_id: str, request: Event) -> None:
    reply: Event = {"subtype": "error", "error": "anet cannot answer this request."}
    if request.get("subtype") == "can_use_tool":
        reply = {"subtype": "success", "response": await _permission(session, request)}
    session.send({"type": "control_response", "response": {"request_id": request_id, **reply}})


async def _permission(session: ClaudeSession, request: Event) -> Event:
    why = await session.refusal(request["tool_name"], request["input"], request["tool_use_id"])
    if why:
        return {"behavior": "deny", "message": why}
    return {"behavior": "allow", "updatedInput": request["input"]}
