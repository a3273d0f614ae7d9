"""`anet approvals`: permission requests from your nodes' agents."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import Yes, not_blank, with_client
from anet_tui.cli.support.output import AsJson, note, print_answer, print_json, print_table
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import escape_invisible, safe_line
from anet_tui.formatting.values import age, sender_of, short_id
from hub.protocol.approvals import Approval, Decision, DecisionScope, Rule
from hub.protocol.base import build

app = typer.Typer(help="Answer your agents' requests for permission.")

RequestId = Annotated[
    str, typer.Argument(metavar="REQUEST", callback=not_blank, help="An id, or its start.")
]


@app.command()
@with_client
async def ls(client: Client, as_json: AsJson = False) -> None:
    """List the requests that wait, oldest first. --json has the whole command or diff."""
    waiting = await client.hub.approvals()
    if as_json:
        return print_json(await client.whole_approvals(waiting))
    return print_table(
        ["REQUEST", "AGE", "NODE", "TASK", "TOOL", "WANTS"],
        (
            [short_id(a.id), age(a.created_at), a.node, short_id(a.task_id), a.tool, a.title]
            for a in waiting
        ),
        empty="No agent waits for a permission.",
    )


@app.command()
@with_client
async def show(client: Client, request: RequestId, as_json: AsJson = False) -> None:
    """Show a request's exact command or diff."""
    approval = await client.hub.approval(request)
    print_answer(as_json, approval, _describe(approval))


def _describe(approval: Approval) -> str:
    place = (
        f"{approval.node} on {approval.host}, in {approval.workdir}, wants to use {approval.tool}"
    )
    task = (
        f"for task {short_id(approval.task_id)} from {sender_of(approval)}: {approval.task_title}"
    )
    wanted = "\n\n".join(filter(None, ["\n".join(approval.subjects), approval.detail]))
    return f"{safe_line(place)}\n{safe_line(task)}\n\n{escape_invisible(wanted)}"


@app.command()
@with_client
async def allow(
    client: Client,
    request: RequestId,
    conversation: Annotated[
        bool, typer.Option("--conversation", help="And again in this conversation.")
    ] = False,
    always: Annotated[bool, typer.Option("--always", help="And always on this node.")] = False,
    pattern: Annotated[
        str | None, typer.Option(help="What to allow again, such as 'pytest *' or 'src/*'.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Allow a request: once, unless you say otherwise."""
    if (conversation and always) or (pattern and not (conversation or always)):
        raise typer.BadParameter("Give one of --conversation and --always; --pattern needs one.")
    scope: DecisionScope = "always" if always else "conversation" if conversation else "once"
    approval = await client.hub.approval(request)
    if not yes:
        note(_describe(approval))
    how = {"once": "once", "conversation": "in this conversation", "always": "always"}[scope]
    confirm_as_operator(f"Allow {repr(pattern) if pattern else 'this'} {how}?", yes)
    await client.hub.decide(
        approval.id, build(Decision, allowed=True, scope=scope, pattern=pattern)
    )
    note(f"Allowed {how}.")


@app.command()
@with_client
async def deny(
    client: Client,
    request: RequestId,
    reason: Annotated[str | None, typer.Option(help="The agent is told this.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Denying never asks.")] = False,
) -> None:
    """Deny a request. The agent goes on without it."""
    await client.hub.decide(request, build(Decision, allowed=False, reason=reason))
    note("Denied.")


@app.command()
@with_client
async def rules(client: Client, as_json: AsJson = False) -> None:
    """List what is allowed without asking."""
    found = await client.hub.rules()
    if as_json:
        return print_json(found)
    return print_table(
        ["RULE", "NODE", "KIND", "HOLDS", "MATCH", "PATTERN"],
        map(_rule_row, found),
        empty="There are no rules; `anet approvals allow --always` makes one.",
    )


def _rule_row(rule: Rule) -> list[str]:
    holds = "in one conversation" if rule.context_id else "always"
    match = "wildcard" if rule.wildcard else "exact"
    return [rule.id, rule.node, rule.kind, holds, match, rule.pattern]


@app.command()
@with_client
async def forget(client: Client, rule: str) -> None:
    """Remove a rule, so that the agent has to ask again."""
    await client.hub.remove_rule(rule)
    note("The rule is removed.")
