"""Notes about what delays an awaited task: a pause, a broken node or an earlier turn."""

import contextlib

from anet_tui.cli.support.output import note
from anet_tui.client.client import Client
from anet_tui.client.pause import turn_ahead_of
from anet_tui.formatting.values import short_id
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.nodes.models import Node, NodeStatus
from hub.protocol.nodes.pause import notices
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskSummary

_told: set[str] = set()


async def explain_pause(client: Client, task: TaskSummary) -> None:
    """Print a note if the task's node is paused, once for each pause."""
    if not task.node_paused:
        return
    try:
        _tell_of(await client.hub.node(task.node_id))
    except AnetError:  # Another network's node, or a token that may not see nodes.
        _once(task.node_id, f"{task.node} is paused; the task waits until it goes on.")


def explain_fault(node: Node) -> None:
    """Print a note if the node is in error, once for each cause."""
    if node.status is NodeStatus.ERROR:
        why = node.detail or "Its owner can see why."
        _once(why, f"{node.alias} cannot work, so the task waits. {why}")


async def explain_turn_ahead(client: Client, task: TaskSummary) -> None:
    with contextlib.suppress(AnetError):  # The task is sent, which a failed look must not hide.
        if task.state is State.QUEUED and (ahead := await turn_ahead_of(client, task)):
            note(
                f"It waits for task {short_id(ahead.id)}, the turn that is running; "
                f"`anet task interrupt {short_id(task.id)}` stops that and goes now."
            )


async def interrupt_with(client: Client, task: TaskSummary) -> None:
    try:
        await client.hub.interrupt(task.id)
    except AnetError:
        note(f"Task {task.id} is sent, but has interrupted nothing; it waits its turn.")
        raise


async def watch_for_pauses(client: Client, top: TaskSummary, event: Event) -> None:
    """Print a note if the event shows a paused or broken node. Call it for every event."""
    if event.task and top.id in (event.task.id, event.task.root_id):
        await explain_pause(client, event.task)
    elif event.kind == "reset" or (event.node and event.node.id == top.node_id):
        with contextlib.suppress(AnetError):
            node = event.node or await client.hub.node(top.node_id)
            explain_fault(node)
        if event.node is None or event.node.pause:
            with contextlib.suppress(AnetError):
                await explain_pause(client, await client.hub.wait(top.id, 0))


def _tell_of(node: Node) -> None:
    for notice in notices([node]):
        _once(notice.pause.id, notice.text)


def _once(key: str, text: str) -> None:
    if key not in _told:
        _told.add(key)
        note(text)
