"""Waits for a task, says what delays it, and turns its state into a message and an exit code."""

import asyncio
import contextlib
import itertools
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Annotated, TypeVar

import typer

from anet_tui.cli.support.output import Exit, note
from anet_tui.cli.tasks.text import how_to_pay, quote, skill_lines
from anet_tui.client.client import Client
from anet_tui.client.pause import turn_ahead_of
from anet_tui.client.task_tree import tasks_below
from anet_tui.formatting.advice import task_advice, with_advice
from anet_tui.formatting.values import counted, short_id
from hub.client.follower import TaskFollower, TaskSource
from hub.client.outages import Disconnected, is_outage
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.identity.receipts import verify_result
from hub.protocol.nodes.models import Node, NodeStatus
from hub.protocol.nodes.pause import notices
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task, TaskSummary, Words
from hub.support.background import Background

T = TypeVar("T", bound=TaskSummary)

Timeout = Annotated[
    float | None, typer.Option(min=0, help="Stop waiting after these seconds; the task goes on.")
]

OUTAGE_SECONDS = 60
POLL_SECONDS = 30
_QUICK_SECONDS = 0.5
_told: set[str] = set()


async def explain_pause(client: Client, task: TaskSummary) -> None:
    """Print a note if the task's node is paused, once for each pause."""
    if not task.node_paused:
        return
    try:
        for notice in notices([await client.hub.node(task.node_id)]):
            _once(notice.pause.id, notice.text)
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


def _once(key: str, text: str) -> None:
    if key not in _told:
        _told.add(key)
        note(text)


async def explain_standstill(client: Client, task: TaskSummary) -> None:
    """Print a note if the task's node cannot take it now."""
    if task.state is not State.QUEUED:
        return
    await explain_pause(client, task)
    node = None
    if not task.external:  # Of a node in another network, only the task tells.
        # A token that only sends sees no nodes, and a failed look must not hide the task's id.
        with contextlib.suppress(AnetError):
            node = await client.hub.node(task.node_id)
    match task.held_up_by(node):
        case NodeStatus.OFFLINE:
            how_long = "for it, though not for ever" if task.external else "until it is back"
            note(f"{task.node} is unreachable; the task waits {how_long}.")
        case NodeStatus.STOPPED:
            note(f"{task.node} is stopped; the task waits for `anet node start {task.node}`.")
        case NodeStatus.ERROR if node:
            explain_fault(node)
        case _ if node and node.runtime == "manual" and not task.skill:
            note(f"{task.node} has no runtime; the task waits for `anet task reply`.")


def polling(
    client: Client, poll: Callable[[T, float], Awaitable[T]], seconds: float
) -> Callable[[T], AsyncGenerator[T, None]]:
    """Make a follower's `changes` of `poll(task, seconds)`, a request that waits for news."""
    calls = itertools.count()

    async def changes(task: T) -> AsyncGenerator[T, None]:
        if next(calls):  # After an outage, the hub may have another port.
            await client.reconnect()
            yield (task := await poll(task, 0))
        while True:
            yield (task := await poll(task, seconds))

    return changes


def tell_of_outage(outage: Disconnected, task: TaskSummary, give_up: bool) -> None:
    if not outage.seconds:
        note(f"{with_advice(outage.error)} Waiting for it.")
    if give_up:
        note(f"The hub did not return; once it has, run `anet task watch {task.id}`.")
        raise typer.Exit(Exit.WAIT_RAN_OUT)


async def wait_for(
    client: Client, task: TaskSummary, timeout: float | None, goes_on: bool = True
) -> TaskSummary:
    """Return the task once it is settled, or as it stands after `timeout`."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)

    def left() -> float:
        return max(deadline - time.monotonic(), 0)

    async def poll(task: TaskSummary, seconds: float) -> TaskSummary:
        task = await client.hub.result(task.id, min(seconds, left()))
        await explain_pause(client, task)  # For a token that follows no events.
        return task

    source = TaskSource(polling(client, poll, POLL_SECONDS), retry_if=is_outage)
    follower = TaskFollower(source, task, until=lambda task: task.settled or not left())
    try:
        async with follower, Background() as background:
            background.start(_tell_of_permissions(client, task), "Looking for what holds it up")
            async for event in follower:
                if isinstance(event, Disconnected):
                    tell_of_outage(event, task, event.seconds > OUTAGE_SECONDS or not left())
    except asyncio.CancelledError:
        if goes_on:
            note(f"The task goes on; `anet task cancel {task.id}` stops it.")
        raise
    return follower.task


async def _tell_of_permissions(client: Client, top: TaskSummary) -> None:
    """Print a note when the task or one of its subtasks starts waiting for a person."""
    await asyncio.sleep(_QUICK_SECONDS)  # A quick task is not worth a stream.
    told: set[str] = set()

    def tell(task: TaskSummary) -> None:
        if not (task.approvals_waiting or (task.waits_for_someone and task.id != top.id)):
            told.discard(task.id)
        elif task.id not in told and task.pay_state == "required":
            told.add(task.id)
            note(f"{quote(task)}\nA part of the task waits for payment: {how_to_pay(task)}.")
        elif task.id not in told:
            told.add(task.id)
            how = "anet approvals ls" if task.approvals_waiting else "anet inbound list"
            note(f"{task.node} waits for its owner's permission (`{how}`); still waiting.")

    async with contextlib.aclosing(client.follow()) as events:
        async for event in events:
            if isinstance(event, Disconnected):
                if event.error.reason is Reason.PERMISSION_DENIED:
                    break
                continue
            await watch_for_pauses(client, top, event)
            if event.task and top.id in (event.task.id, event.task.root_id):
                tell(event.task)
            elif event.kind == "reset":
                with contextlib.suppress(AnetError):
                    latest = await client.hub.wait(top.id, 0)
                    for task in [latest, *await tasks_below(client.hub, top.id)]:
                        tell(task)
    # The tokens of agents and of senders follow no events, and see no parts.
    with contextlib.suppress(AnetError):
        while not top.state.ended:
            tell(top := await client.hub.wait(top.id, POLL_SECONDS, top.version))


def require_genuine(task: Task, sent: Words | None = None) -> None:
    """Raise if the result contradicts its receipt. Print a note if its author is not proven."""
    status, problem = verify_result(task, sent)
    if status == "mismatch":
        raise AnetError(Reason.UNVERIFIED, f"Task {task.id} fails verification: {problem}")
    if problem:
        note(f"The result's author is not proven. {problem}")


def show_question(task: Task) -> bool:
    """Print the node's latest question. Return False if it has asked none."""
    if question := task.node_remark:
        note(question.text)
        if question.files:
            note(f"The question has files; see `anet pull {short_id(task.id)}`.")
    return question is not None


def exit_code(task: Task) -> Exit:
    for line in skill_lines(task):
        note(line)
    if task.pay_state == "required":
        note(f"anet: Task {task.id} waits for payment; {how_to_pay(task)}. [{task.reason}]")
        return Exit.NEEDS_SOMEONE if task.waits_for_someone else Exit.WAIT_RAN_OUT
    if task.state is State.COMPLETED:
        if task.result_files:
            files = counted(len(task.result_files), "file")
            note(f"The result has {files}; see `anet pull {short_id(task.id)}`.")
        return Exit.DONE
    if task.state is State.INPUT_REQUIRED and show_question(task):
        node = task.node_aid if task.external else task.node
        note(
            f"anet: Task {task.id} asks this; answer with "
            f"`anet send {node} --continue {short_id(task.id)} TEXT`. [{Reason.INPUT_REQUIRED}]"
        )
        return Exit.NEEDS_SOMEONE
    if task.settled:
        if task.partial_files:
            files = counted(len(task.partial_files), "file")
            note(f"It had made {files}; see `anet pull {short_id(task.id)}`.")
        why = f": {task.detail} {task_advice(task)}".rstrip() if task.detail else ""
        verb = "failed" if task.state is State.FAILED else f"is {task.state}"
        note(f"anet: Task {task.id} {verb}{why} [{task.reason or task.state}]")
        return Exit.FAILED if task.state.ended else Exit.NEEDS_SOMEONE
    where = f", and {task.node} is unreachable" if task.node_unreachable else ""
    note(f"anet: Task {task.id} is still {task.state}{where}; `anet task watch` follows it.")
    return Exit.WAIT_RAN_OUT
