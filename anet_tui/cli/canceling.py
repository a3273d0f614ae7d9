"""`--cancel-on-timeout`: however the command ends, it leaves no task open."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable

from anet_tui.cli.output import note
from anet_tui.client import Client
from hub.protocol.errors import AnetError, Reason
from hub.protocol.lifecycle import State
from hub.protocol.tasks import TaskSummary


@contextlib.asynccontextmanager
async def canceled_if_cut_short(
    client: Client, sending: Awaitable[TaskSummary]
) -> AsyncIterator[TaskSummary]:
    """A signal lets the send finish, since only its answer says which task to cancel."""
    sent = asyncio.ensure_future(sending)
    try:
        yield await asyncio.shield(sent)
    except BaseException:
        await _cancel(client, await sent, "The wait was cut short", Reason.CANCELED)
        raise


async def give_up_on(client: Client, task: TaskSummary) -> bool:
    """False if it has ended by itself."""
    if task.state.ended:
        return False
    if task.state is State.HELD:
        why = f"{task.node} holds it until its owner admits it"
        return await _cancel(client, task, why, Reason.PENDING_APPROVAL)
    if task.waits_for_someone:
        why = f"{task.node} waits for {'payment' if task.skill else 'an answer'}"
        return await _cancel(client, task, why, task.reason or Reason.INPUT_REQUIRED)
    return await _cancel(client, task, "The time ran out", Reason.TIMEOUT)


async def _cancel(client: Client, task: TaskSummary, why: str, reason: str) -> bool:
    try:
        task = await client.hub.cancel(task.id)
    except AnetError as error:
        if error.reason is Reason.TASK_ENDED:
            return False
        note(f"{why}, and the task could not be canceled; run `anet task cancel {task.id}`.")
        return True
    if task.state.ended and task.state is not State.CANCELED:
        return False  # Only its parts were still open.
    how = "canceled" if task.state is State.CANCELED else f"{task.state} all the same"
    note(f"anet: {why}, and task {task.id} is {how}. [{reason}]")
    return True
