"""`anet task`."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import typer

from anet_tui.cli.support.common import (
    Limit,
    NodeName,
    NodeOption,
    TaskId,
    Yes,
    acting_aid,
    complete_tasks,
    given,
    print_task,
    task_json,
    with_node_client,
)
from anet_tui.cli.support.output import (
    AsJson,
    Exit,
    Indented,
    note,
    print_json,
    print_result,
    print_table,
    print_text,
)
from anet_tui.cli.support.prompts import confirm
from anet_tui.cli.tasks.files import Attach, check_attachments, uploaded
from anet_tui.cli.tasks.send import Words, read_text
from anet_tui.cli.tasks.text import describe, skill_lines
from anet_tui.cli.tasks.wait import explain_pause, require_genuine
from anet_tui.cli.tasks.watch import watch
from anet_tui.client.client import Client
from anet_tui.client.task_tree import branches, tasks_below
from anet_tui.formatting.bulk import by_state, refusals, summary
from anet_tui.formatting.values import (
    STATE_GLYPHS,
    age,
    counted,
    duration,
    sender_of,
    short_id,
    spent,
)
from hub.client.pages import pages
from hub.protocol import limits
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import NodeStatus
from hub.protocol.nodes.pause import reassign_warning
from hub.protocol.tasks.bulk import BulkMove, BulkOrder, CountQuery
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import BranchTotal, TaskFilter, TaskPage, TaskSort, TaskSummary
from hub.protocol.tasks.work import HandReply
from node.config.selection import named_folder

app = typer.Typer(help="List, read, follow, answer, cancel, continue, retry and reassign tasks.")

OLDER = "There are older ones; raise --limit to see them."
TaskIds = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[TASK]...", help="Ids, or their starts.", autocompletion=complete_tasks
    ),
]
States = Annotated[list[State] | None, typer.Option("--state", help="Only in this state.")]


def order_from(ids: list[str] | None, node: str | None, states: list[State] | None) -> BulkOrder:
    if bool(ids) == (node is not None or bool(states)):
        both = ", but not both" if ids else ""
        raise typer.BadParameter(f"Give tasks' ids, or select by --node or --state{both}.")
    if not all(task_id.strip() for task_id in ids or ()):  # As from an unset shell variable.
        raise AnetError(Reason.INVALID_INPUT, "TASK is empty; say which one you mean.")
    return build(BulkOrder, ids=ids or [], node=node, state=states or [])


async def _move(client: Client, move: BulkMove, order: BulkOrder, yes: bool, as_json: bool) -> None:
    """Cancel or retry the tasks and print the outcome. Exit with 1 if any was refused."""
    if len(order.ids) == 1:
        move_one = client.hub.cancel if move == "cancel" else client.hub.retry
        return await show_move(client, await move_one(order.ids[0]), as_json)
    expected = 0
    if not (order.ids or yes):
        count = await client.hub.count(CountQuery(move=move, node=order.node, state=order.state))
        if not (expected := count.total):
            return _show_nothing(as_json)
        where = f" on {order.node}" if order.node else ""
        tasks = f"{counted(expected, 'task')}{where} ({by_state(count)})"
        confirm(f"{move.capitalize()} {tasks}?", yes)
        order = order.model_copy(update={"as_of": count.as_of})
    try:
        result = await client.hub.move_many(move, order)
    except asyncio.CancelledError:
        note(f"The hub may still {move} some or all of them; `anet task ls` shows which.")
        raise
    if not (expected or result.done or result.refused):
        return _show_nothing(as_json)
    note(summary(move, result, expected))
    for line, reason in refusals(result):
        note(f"anet: {line} [{reason}]")
    if as_json:
        print_json(result.model_dump(mode="json", include={"done", "refused"}))
    raise typer.Exit(Exit.FAILED if result.refused else Exit.DONE)


def _show_nothing(as_json: bool) -> None:
    note("No task matches.")
    if as_json:
        print_json({"done": [], "refused": []})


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


@app.command()
@with_node_client
async def ls(
    client: Client,
    node: NodeOption = None,
    state: States = None,
    search: Annotated[str | None, typer.Option(help="Part of the title or a name.")] = None,
    sort: Annotated[TaskSort | None, typer.Option(help="Sort all tasks by this.")] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Reverse the order.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List tasks, newest first."""
    wanted = given(node=node, state=state, search=search, sort=sort, reverse=reverse)
    page = await newest_tasks(client, wanted, limit)
    tasks = page.tasks
    if as_json:
        # Scripts read `result` from a listed task just as from a single one.
        return print_json([task_json(await client.hub.task(task.id)) for task in tasks])
    if not tasks:
        return note("No tasks; `anet send NODE TEXT` makes one.")
    headings, rows = ["TASK", "STATE", "NODE", "FROM", "AGE", "TEXT"], [*map(task_row, tasks)]
    if sort in ("time", "cost"):
        headings.insert(-1, sort.upper())
        for task, row in zip(tasks, rows, strict=True):
            row.insert(-1, _figure(sort, task, page))
    print_table(headings, rows)
    if page.next_cursor:
        note("There are more; raise --limit to see them." if sort or reverse else OLDER)
    return None


def _figure(sort: TaskSort, task: TaskSummary, page: TaskPage) -> str:
    """The time or the cost by which the hub has sorted the task."""
    whole = page.branches.get(task.id, task)
    if sort == "cost":
        return spent(whole.usage) or "-"
    return duration(((whole.ended_at or datetime.now(UTC)) - task.created_at).total_seconds())


async def newest_tasks(client: Client, wanted: Mapping[str, object], limit: int) -> TaskPage:
    """Up to `limit` tasks, joined into one page."""
    tasks: list[TaskSummary] = []
    totals: dict[str, BranchTotal] = {}
    query = build(TaskFilter, limit=limits.PAGE_ROWS, **wanted)
    async for page in pages(client.hub.tasks, query, limit, lambda page: page.tasks):
        tasks += page.tasks
        totals |= page.branches
    return TaskPage(tasks=tasks, next_cursor=page.next_cursor, branches=totals)


def _state(task: TaskSummary) -> str:
    return "? approval" if task.approvals_waiting else f"{STATE_GLYPHS[task.state]} {task.state}"


def task_row(task: TaskSummary) -> list[str]:
    status = task.held_up_by()
    why = "unreachable" if status is NodeStatus.OFFLINE else status
    node = f"{task.node} ({why})" if why else task.node
    title = task.title if task.readable else "(private)"
    return [short_id(task.id), _state(task), node, sender_of(task), age(task.created_at), title]


@app.command()
@with_node_client
async def get(
    client: Client,
    task_id: TaskId,
    result: Annotated[bool, typer.Option("--result", help="Only the result, exactly.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Only what it changed, as a patch.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Nothing is cut, with or without.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a task with its timeline and its full result."""
    task = await client.hub.task(task_id)
    if as_json:
        print_task(task)
    elif diff and task.diff and task.diff.patch:
        print_result(task.diff.patch)
    elif diff:
        where = (
            f"it is over 1 MiB, so see the branch {task.diff.branch}"
            if task.diff
            else "a node made with --worktree records one when the task ends"
        )
        raise AnetError(Reason.NOT_FOUND, f"The task has no patch to show; {where}.")
    elif not result:
        print_text("\n".join(describe(task)))
    elif task.result is None:
        note(f"anet: Task {task.id} is {task.state}, with no result to show; drop --result.")
        raise typer.Exit(1)
    else:
        require_genuine(task)
        print_result(task.result)


app.command()(watch)
app.command()(reply)


@app.command()
@with_node_client
async def tree(client: Client, task_id: TaskId, as_json: AsJson = False) -> None:
    """Show the tree that a task is part of, with the time and cost of each branch."""
    task = await client.hub.task(task_id)
    root = await client.hub.task(task.root_id) if task.root_id else task
    rows = branches(root, await tasks_below(client.hub, root.id))
    if as_json:
        return print_json([TaskSummary.model_validate(dict(row.task)) for row in rows])
    now = datetime.now(UTC)
    return print_table(
        ["TASK", "NODE", "STATE", "TIME", "COST", "TEXT"],
        (
            [
                *(short_id(row.task.id), Indented(row.prefix, row.task.node), _state(row.task)),
                *(duration(row.seconds(now)), spent(row.usage) or None, row.task.title),
            ]
            for row in rows
        ),
    )


@app.command()
@with_node_client
async def cancel(
    client: Client,
    task_ids: TaskIds = None,
    node: NodeOption = None,
    state: States = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Cancel tasks and all that they have handed on, and end their agents' processes."""
    await _move(client, "cancel", order_from(task_ids, node, state), yes, as_json)


@app.command()
@with_node_client
async def retry(
    client: Client,
    task_ids: TaskIds = None,
    node: NodeOption = None,
    state: States = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run tasks that did not complete again."""
    await _move(client, "retry", order_from(task_ids, node, state), yes, as_json)


@app.command("continue")
@with_node_client
async def continue_task(client: Client, task_id: TaskId, as_json: AsJson = False) -> None:
    """Let a coding agent go on with a task that was cut short. Any other runtime starts over."""
    await show_move(client, await client.hub.continue_task(task_id), as_json)


@app.command()
@with_node_client
async def interrupt(client: Client, task_id: TaskId, as_json: AsJson = False) -> None:
    """Let a waiting follow-up stop the turn that is under way, and go next."""
    await show_move(client, await client.hub.interrupt(task_id), as_json)


@app.command()
@with_node_client
async def reassign(
    client: Client, task_id: TaskId, node: NodeName, as_json: AsJson = False
) -> None:
    """Give a task to another node, under the same id."""
    before = await client.hub.wait(task_id, 0)
    await show_move(client, await client.hub.reassign(before.id, node), as_json)
    if warning := reassign_warning(before):
        note(f"Warning: {warning}")


async def show_move(client: Client, task: TaskSummary, as_json: bool) -> None:
    note(f"Task {short_id(task.id)} is {task.state} on {task.node}, attempt {task.attempt}.")
    await explain_pause(client, task)
    for line in skill_lines(task):
        note(line)
    if as_json:
        print_task(await client.hub.task(task.id))
