"""`anet task reply`."""

from enum import StrEnum
from typing import Annotated

import typer

from anet_tui.cli.common import TaskId, acting_aid, print_task, with_node_client
from anet_tui.cli.files import Attach, check_attachments, uploaded
from anet_tui.cli.output import AsJson, note
from anet_tui.cli.send import Words, read_text
from anet_tui.client import Client
from anet_tui.format import short_id
from hub.protocol import limits
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.lifecycle import State
from hub.protocol.work import HandReply
from node.selection import named_folder


class NextState(StrEnum):
    COMPLETED = State.COMPLETED
    INPUT_REQUIRED = State.INPUT_REQUIRED
    RUNNING = State.RUNNING
    FAILED = State.FAILED
    REJECTED = State.REJECTED
    CANCELED = State.CANCELED


@with_node_client
async def reply(
    client: Client,
    task_id: TaskId,
    words: Words = None,
    state: Annotated[
        NextState, typer.Option(help="`input-required` asks a question; `running` only remarks.")
    ] = NextState.COMPLETED,
    attach: Attach = None,
    as_json: AsJson = False,
) -> None:
    """Answer a task for one of this home's nodes by hand. A completed one gets a receipt."""
    check_attachments(paths := attach or [])
    task = await client.hub.task(task_id)
    aid = task.node_aid or task.node_id
    named_folder(client.home, aid, f"only the home that runs {task.node} can answer for it")
    if acting_aid(client) not in (None, aid):
        raise AnetError(
            Reason.IDENTITY_MISMATCH, f"The task is for {task.node}; answer with --id {task.node}."
        )
    if task.state is State.HELD:
        raise AnetError(
            Reason.PENDING_APPROVAL, "The task is held; `anet inbound approve` or `reject` it."
        )
    needs_words = state in (NextState.COMPLETED, NextState.INPUT_REQUIRED) and not paths
    text = read_text(words, limits.RESULT_BYTES) if words or needs_words else ""
    async with uploaded(client, paths, aid) as files:
        answer = build(HandReply, task_id=task.id, state=State(state), text=text, files=files)
        await client.daemon.reply(aid, answer)
    note(f"Task {short_id(task.id)} is {state}.")
    if as_json:
        print_task(await client.hub.task(task.id))
