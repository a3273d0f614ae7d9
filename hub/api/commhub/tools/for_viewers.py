"""Tools that show who is in the network and what they have done."""

from collections import Counter

from pydantic import Field

from hub.api.commhub import scope, shared_calls
from hub.api.commhub.sessions import session_shape, sessions
from hub.api.commhub.shared_calls import Body, InAnyNetwork
from hub.api.commhub.task_shapes import status_counts
from hub.api.commhub.tools.tool import Effect, ToolCall, tool
from hub.protocol.base import Name, Stamp
from hub.services.callers import Caller


class AllStatus(InAnyNetwork):
    filter_status: str | None = Field(None, max_length=50, description="Such as idle or working.")
    filter_server: str | None = Field(None, max_length=200)


class OneSession(InAnyNetwork):
    alias: Name


class Completions(InAnyNetwork):
    since: Stamp | None = Field(None, description="A UTC time; by default a day ago.")
    alias: str | None = Field(None, max_length=200)
    limit: int = Field(50, ge=1, le=500)


@tool(Effect.READS)
async def get_all_status(call: ToolCall, given: AllStatus) -> Body:
    """List the network's agents, each with its alias and status. Use it to find whom to ask."""
    everyone = await sessions(call.hub, call.readers(given))
    summary = status_counts(Counter(session["status"] for session in everyone))
    return {
        "ok": True,
        "sessions": [
            session
            for session in everyone
            if given.filter_status in (None, "", session["status"])
            and given.filter_server in (None, "", session["server"])
        ],
        "summary": [count.model_dump() for count in summary],
    }


@tool(Effect.READS)
async def get_session_status(call: ToolCall, given: OneSession) -> Body:
    """Show one agent: its status, how much waits in its inbox, and its latest completions.
    `session` is null if no agent has that alias."""

    async def describe(caller: Caller) -> list[Body]:
        node = await call.hub.registry.find(caller, given.alias)
        host = (await call.hub.servers.samples(caller)).get((node.owner_id, node.host))
        recent = await shared_calls.completions(call.hub, [caller], node.id, None, 5)
        return [
            {
                "session": session_shape(caller, node, host),
                "inbox_pending": await call.hub.worker_tasks.unread_by(node),
                "recent_completions": recent["completions"],
            }
        ]

    unknown: Body = {"session": None, "inbox_pending": 0, "recent_completions": []}
    return {"ok": True, **next(iter(await scope.gather(call.readers(given), describe)), unknown)}


@tool(Effect.READS)
async def get_completions(call: ToolCall, given: Completions) -> Body:
    """List what workers have recorded with report_completion, newest first. For the answer to a
    task, use get_task."""
    since = given.since or shared_calls.hours_ago(24)
    return await shared_calls.completions(
        call.hub, call.readers(given), given.alias, since, given.limit
    )
