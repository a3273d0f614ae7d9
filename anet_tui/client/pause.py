"""Pauses nodes and finds their running turns, for the commands and the control room."""

import asyncio
import contextlib
from dataclasses import replace

from anet_tui.client.client import Client
from anet_tui.formatting.values import short_id
from hub.client.hub_client import HubClient
from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Node, NodeStatus
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskFilter, TaskSummary

_STOPPING_SECONDS = 6  # An agent that ignores SIGTERM is killed well within this.
_POLL_SECONDS = 0.1


async def pause_nodes(client: Client, name: str | None) -> list[Node]:
    """Pause one node or all. Return them once their runs have stopped, or after a timeout."""
    nodes = {node.id: node for node in await client.hub.pause(name)}
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_STOPPING_SECONDS):
            while any(node.status is NodeStatus.WORKING for node in nodes.values()):
                await asyncio.sleep(_POLL_SECONDS)
                for network_id in {node.network_id for node in nodes.values()}:
                    there = HubClient(replace(client.hub.connection, network_id=network_id))
                    nodes |= {node.id: node for node in await there.nodes() if node.id in nodes}
    return list(nodes.values())


async def turns_under_way(client: Client, node: str) -> list[TaskSummary]:
    """Return the node's running turns or, if none, those stopped by a pause or a limit."""
    for state in (State.RUNNING, State.QUEUED):
        wanted = TaskFilter(node=node, state=[state], by_change=True, limit=limits.PAGE_ROWS)
        tasks = (await client.hub.tasks(wanted)).tasks
        if turns := [task for task in tasks if task.under_way and not task.skill]:
            return turns
    return []


async def turn_to_interrupt(client: Client, node: str) -> TaskSummary:
    turns = await turns_under_way(client, node)
    if not turns:
        raise AnetError(
            Reason.WRONG_STATE,
            f"{node} is in no turn, so nothing was sent; leave --interrupt out, "
            "or name the conversation with --continue TASK.",
        )
    return the_only(turns, "--continue")


def the_only(turns: list[TaskSummary], option: str) -> TaskSummary:
    if len(turns) > 1:
        ids = ", ".join(short_id(task.id) for task in turns)
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{turns[0].node} is at several tasks ({ids}); name one with {option} TASK.",
        )
    return turns[0]


async def turn_ahead_of(client: Client, task: TaskSummary) -> TaskSummary | None:
    """Return the running turn in the same conversation that a queued task waits for."""
    wanted = TaskFilter(context_id=task.context_id, state=[State.RUNNING])
    running = (await client.hub.tasks(wanted)).tasks
    return next((t for t in running if t.node_id == task.node_id and t.id != task.id), None)
