"""`anet inbound`: other people's tasks for your nodes."""

from typing import Annotated, get_args

import typer

from anet_tui.cli.nodes.peers import ForNode, acts, own_node
from anet_tui.cli.support.common import Limit, NodeOption, TaskId, Yes, task_json, with_node_client
from anet_tui.cli.support.output import AsJson, note, print_answer, print_json, print_table
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.cli.tasks.commands import OLDER, newest_tasks, show_move
from anet_tui.cli.tasks.text import file_lines, sender_proof
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import escape_invisible, safe_line
from anet_tui.formatting.values import age, counted, sender_of, short_id
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.receipts import verify_sender
from hub.protocol.nodes.inbound import InboundChange, Policy
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task

app = typer.Typer(help="Approve or reject other people's tasks, and set a node's policy.")

_STRICTEST_FIRST = get_args(Policy)


@app.command("list")
@app.command("ls", hidden=True)
@with_node_client
async def list_held(
    client: Client, node: NodeOption = None, limit: Limit = 50, as_json: AsJson = False
) -> None:
    """List the tasks that wait for your approval, and whether each sender's signature verifies."""
    wanted = {"state": [State.HELD], "inbound": True, "node": node}
    page = await newest_tasks(client, wanted, limit)
    tasks = [await client.hub.task(task.id) for task in page.tasks]
    if as_json:
        print_json([task_json(t) | {"sender_verified": verify_sender(t).status} for t in tasks])
    elif not tasks:
        note("Nothing waits for your approval.")
    else:
        print_table(["TASK", "NODE", "FROM", "SIGNATURE", "AGE", "TEXT"], map(_row, tasks))
        if page.next_cursor:
            note(OLDER)


def _row(task: Task) -> list[str]:
    signature = verify_sender(task).status if task.signature else "none"
    # Before the text, whose end a terminal may cut.
    more = f"(+{counted(len(task.asked) - 1, 'follow-up')}) " if task.asked[1:] else ""
    who = [task.node, sender_of(task), signature]
    return [short_id(task.id), *who, age(task.created_at), more + task.title]


@app.command()
@with_node_client
async def approve(
    client: Client, task_id: TaskId, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Let a held task run, with all that its node may do."""
    task = await client.hub.task(task_id)
    status, problem = verify_sender(task)
    if status == "mismatch":
        raise AnetError(Reason.UNVERIFIED, f"{problem} Use `anet inbound reject`.")
    if task.state is State.HELD and not yes:
        for number, words in enumerate(task.asked):
            label = [f"Follow-up {number}:"] if number else []
            note("\n".join([*label, escape_invisible(words.text), *file_lines(words.files)]))
        note(f"Sender: {sender_proof(task)}")
    confirm_as_operator(safe_line(f"Let {task.node} run this for {sender_of(task)}?"), yes)
    await show_move(client, await client.hub.approve(task.id, task.version), as_json)
    if yes:
        note(f"Sender: {sender_proof(task)}")


@app.command()
@with_node_client
async def reject(
    client: Client,
    task_id: TaskId,
    reason: Annotated[str | None, typer.Option(help="Shown to the sender.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Rejecting never asks.")] = False,
    as_json: AsJson = False,
) -> None:
    """Refuse a held task."""
    await show_move(client, await client.hub.reject(task_id, reason), as_json)


@app.command()
@with_node_client
async def policy(
    client: Client,
    wanted: Annotated[
        Policy | None,
        typer.Argument(metavar="[closed|approve|open]", help="Without it, show the policy."),
    ] = None,
    node: ForNode = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """What a node does with a stranger's task: refuse it, hold it for you, or take it."""
    own = await own_node(client, node)
    inbound = await client.change_inbound(own.id, InboundChange())
    if wanted:
        if _STRICTEST_FIRST.index(wanted) > _STRICTEST_FIRST.index(inbound.policy):
            confirm_as_operator(f"Loosen the policy of {own.alias} to `{wanted}`?", yes)
        inbound = await client.change_inbound(own.id, InboundChange(policy=wanted))
    if inbound.policy == "open" and acts(own):
        note(f"The runtime `{own.runtime}` can act, so a stranger's task still needs approval.")
    print_answer(as_json, {"node": own.alias, **inbound.model_dump(mode="json")}, inbound.policy)
