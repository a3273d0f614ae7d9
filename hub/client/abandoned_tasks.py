"""Cancel a task that nobody waits for any more, even if the reply to its send was lost."""

from hub.client.hub_client import HubClient
from hub.client.outages import may_pass
from hub.client.pages import pages
from hub.protocol import limits
from hub.protocol.errors import AnetError
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskFilter


async def withdraw(hub: HubClient, task_id: str) -> None:
    """Cancel a task. Raise only errors worth a retry; an ended or missing task is fine."""
    try:
        await hub.cancel(task_id)
    except AnetError as error:
        if may_pass(error):
            raise


async def withdraw_unconfirmed(
    hub: HubClient, node: str, message_id: str, continues: str | None
) -> None:
    """Cancel the task of an unconfirmed send, if any, without resending, which could start it."""
    open_states = [state for state in State if not state.ended]
    wanted = TaskFilter(node=node, state=open_states, limit=limits.PAGE_ROWS)
    try:
        async for page in pages(hub.tasks, wanted):
            for task in page.tasks:
                if task.message_id == message_id:
                    await withdraw(hub, task.id)
                    return
    except AnetError as error:
        if may_pass(error):
            raise
    if continues:  # It made no task of its own, but may have answered that one's question.
        await withdraw(hub, continues)
