"""Find the task updates that `anet mcp --channel` pushes to its session.

The owner's event stream only shows which tasks changed. They are read with the node's own token,
which cannot see tasks that wait for approval.
"""

import asyncio
import contextlib

from hub.client.hub_client import HubClient
from hub.client.pages import pages
from hub.protocol.base import Model, Name
from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task, TaskFilter
from node.node_client import NodeClient

_WAIT_SECONDS = 60
_TO_ANSWER = [State.QUEUED, State.ACCEPTED, State.RUNNING]
_TEXT_BYTES = 16 * 1024


class Position(Model):
    after: Name | None = None
    """The hub's last event that was seen. Without one, all that waits is given."""


class Arrival(Model):
    """A task's current state, with its sender's messages unless it has ended."""

    task_id: str
    state: State
    attempt: int
    facts: dict[str, str] = {}
    texts: list[str] = []


class Arrivals(Position):
    arrivals: list[Arrival] = []


async def next_arrivals(
    client: NodeClient, owner: HubClient, position: Position, stopping: asyncio.Event
) -> Arrivals:
    if not client.by_hand:
        raise AnetError(
            Reason.WRONG_STATE,
            "This node's own runtime answers its tasks; for --channel, use a node made with "
            "`anet node create NAME --runtime manual`.",
        )
    change = asyncio.create_task(_next_change(client, owner, position.after))
    stopped = asyncio.create_task(stopping.wait())
    try:
        done, _ = await asyncio.wait([change, stopped], return_when=asyncio.FIRST_COMPLETED)
    finally:
        change.cancel()
        stopped.cancel()
    if change not in done:
        raise AnetError(Reason.DAEMON_NOT_RUNNING, "The daemon is stopping; `anet up` starts it.")
    after, task_ids = change.result()
    arrivals = []
    for task_id in task_ids:
        with ignoring(Reason.TASK_NOT_FOUND):  # It is held, or was never approved.
            task = await client.hub.task(task_id)
            if task.state in _TO_ANSWER or task.state.ended:
                arrivals.append(_arrival(task))
    return Arrivals(after=after, arrivals=arrivals)


async def _next_change(
    client: NodeClient, owner: HubClient, after: str | None
) -> tuple[str | None, list[str]]:
    with contextlib.suppress(TimeoutError):
        async with (
            asyncio.timeout(_WAIT_SECONDS),
            contextlib.aclosing(owner.events(after)) as events,
        ):
            async for event in events:
                if event.kind == "reset":
                    return event.id, await _waiting(client)
                after = event.id
                if event.task and event.task.node_aid == client.aid and not event.task.skill:
                    return after, [event.task.id]
    return after, []


async def _waiting(client: NodeClient) -> list[str]:
    """Return the ids of the node's unanswered tasks, oldest first."""
    found = pages(client.hub.tasks, TaskFilter(node=client.aid, state=_TO_ANSWER))
    return [task.id async for page in found for task in page.tasks if not task.skill][::-1]


def _arrival(task: Task) -> Arrival:
    arrival = Arrival(task_id=task.id, state=task.state, attempt=task.attempt)
    if task.state.ended:
        return arrival
    facts = {"sender": task.sender, "sender_id": task.sender_id, "context_id": task.context_id}
    if task.trust:
        facts["trust"] = task.trust
    texts = []
    for words in task.asked:
        text = words.text
        if (size := len(text.encode())) > _TEXT_BYTES:
            text = f"(A text of {size:,} bytes; `anet task get {task.id} --full` prints it.)"
        if words.files:
            text += f"\n\n({len(words.files)} attached; `anet pull {task.id}` saves them.)"
        texts.append(text)
    return arrival.model_copy(update={"facts": facts, "texts": texts})
