"""`anet task watch`: streams a task's output to stdout, and its states and steps to stderr."""

import asyncio
import contextlib

import typer

from anet_tui.cli.support.common import TaskId, task_json, with_node_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_piece, print_result
from anet_tui.cli.tasks.wait import (
    OUTAGE_SECONDS,
    Timeout,
    exit_code,
    explain_pause,
    explain_standstill,
    polling,
    require_genuine,
    tell_of_outage,
)
from anet_tui.client.client import Client, given_token
from anet_tui.formatting.advice import with_advice
from anet_tui.formatting.values import STATE_GLYPHS, short_id
from hub.client.follower import Changed, OutputCut, TaskEvent, TaskFollower, TaskSource
from hub.client.outages import Disconnected, is_outage
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import Chunk, Step, Task

_POLL_SECONDS = 2
"""A node's pause or return does not change the task, so only the next request shows it."""


@with_node_client
async def watch(
    client: Client, task_id: TaskId, timeout: Timeout = None, as_json: AsJson = False
) -> None:
    """Follow a task to its end, from the start of its output. --json prints a line a piece."""
    task = await client.hub.task(task_id)
    if not task.readable:
        raise AnetError(
            Reason.PERMISSION_DENIED,
            "The task's content is private to its sender, the node's owner and network admins; "
            f"`anet task get {short_id(task.id)}` shows how it stands.",
        )
    await explain_standstill(client, task)
    follower = TaskFollower(_source(client), task, until=lambda task: task.settled, drain=True)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout), follower:
            async for event in follower:
                _show(event, follower.task, as_json)
    task = follower.task
    if as_json:
        print_json({"task": task_json(task)}, indent=None)
    require_genuine(task)
    rest = follower.ending(task.result or task.partial_output or "", gap="\n")
    if not as_json and (rest or follower.text[-1:] not in ("", "\n")):
        print_result(rest)
    raise typer.Exit(exit_code(task))


def _source(client: Client) -> TaskSource[Task]:
    async def poll(task: Task, seconds: float) -> Task:
        news = await client.hub.wait(task.id, seconds, task.version)
        await explain_pause(client, news)
        same = (news.version, news.node_unreachable) == (task.version, task.node_unreachable)
        return task if same else await client.hub.task(task.id)

    changes = polling(client, poll, _POLL_SECONDS)
    return TaskSource(changes, lambda task: client.hub.output(task.id), is_outage)


def _show(event: TaskEvent[Task], task: Task, as_json: bool) -> None:
    match event:
        case Chunk() if as_json:
            print_json(event.model_dump(mode="json", exclude_defaults=True), indent=None)
        case Chunk(step=Step() as step):
            note(f"[{step.status}] {step.title}")
        case Chunk(text=text):
            print_piece(text)
        case Changed(before=Task() as before):
            for move in task.timeline[len(before.timeline) :]:
                if not move.state.ended:
                    note(f"{STATE_GLYPHS[move.state]} {move.state}")
        case OutputCut(error) if error.reason is Reason.NODE_UNREACHABLE:
            note(with_advice(error))
        case OutputCut(error) if not is_outage(error):
            raise error
        case Disconnected(seconds=seconds):
            # A person can press Ctrl-C; a script or an agent, which is given a token, cannot.
            tell_of_outage(event, task, seconds > OUTAGE_SECONDS and bool(given_token()))
