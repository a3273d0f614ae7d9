"""`anet pay`: pay or decline a task's quote."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import TaskId, Yes, print_task, with_node_client
from anet_tui.cli.support.output import AsJson, note
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.cli.tasks.commands import show_move
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import escape_invisible, safe_line
from anet_tui.formatting.task_facts import price_of
from anet_tui.formatting.values import short_id
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import AID
from hub.protocol.tasks.models import Task, TaskSummary
from node.config.folder import NodeFolder
from node.config.selection import current_identity, explicit_identity, named_folder
from node.payments.limits import limits_in_the_way
from node.payments.prices import check_price


@with_node_client
async def pay(
    client: Client,
    task_id: TaskId,
    reject: Annotated[
        bool, typer.Option("--reject", help="Decline, which cancels the task. It never asks.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Pay a task's quote. The credit is held, and returns unless the task completes."""
    task = await client.hub.task(task_id)
    if task.pay_state != "required":
        raise AnetError(
            Reason.QUOTE_EXPIRED if task.pay_state == "expired" else Reason.NO_PENDING_QUOTE,
            f"The task is {task.state}, and no quote waits.",
            id=task_id,
        )
    if reject:
        return await show_move(client, await client.hub.cancel(task.id), as_json)
    payer = _payer(client, task)
    terms = {
        "Call": escape_invisible(task.text),
        "Payee": f"{task.node} ({task.node_aid})",
        "Card": await _verification(client, task),
        "Amount": f"{price_of(task)}, from {payer.alias}",
    }
    note("\n".join(f"{name:<7} {safe_line(term)}" for name, term in terms.items()))
    confirm_as_operator(f"Pay {price_of(task)}?", yes)
    quoted = TaskSummary.model_validate(dict(task))
    payment = await client.daemon.market.pay(payer.identity().aid, quoted)
    if payment.spend_refusal:
        remedy = await _remedy(client, payer, task.price or 0)
        raise AnetError(payment.spend_refusal, f"{payment.message} Nothing was paid{remedy}.")
    note(f"Paid, and held until the task ends; `anet task watch {short_id(task.id)}` follows it.")
    return print_task(await client.hub.task(task.id)) if as_json else None


def _payer(client: Client, task: Task) -> NodeFolder:
    """Return the node that pays: the sending node or, if a person sent it, their identity."""
    if not AID.fullmatch(task.sender_id):
        return current_identity(client.home)
    sender = named_folder(client.home, task.sender_id, "pay on the machine that sent the task")
    if explicit_identity(client.home) not in (None, sender):
        raise AnetError(
            Reason.PAYER_MISMATCH,
            f"{sender.alias} sent the task, and only it can pay; use --id {sender.alias}.",
        )
    return sender


async def _verification(client: Client, task: Task) -> str:
    too_high, signed, card_problem = await check_price(task, client.hub.entry)
    if card_problem:
        return f"NOT VERIFIED: {card_problem}"
    if signed is None:
        return "verified, but it has NO SIGNED PRICE for this skill"
    if too_high:
        return f"verified, but the quote is ABOVE its signed price of {signed:,}"
    return f"verified, with a signed price of {signed:,}"


async def _remedy(client: Client, payer: NodeFolder, price: int) -> str:
    """Explain how to raise every limit that blocks the payment, in one command."""
    spending = await client.daemon.market.spending(payer.identity().aid)
    policy, today = spending.policy, next(iter(spending.days.values()))
    blocking = limits_in_the_way(policy, "manual", price, today)
    now = " and ".join(f"{b.limit} is {getattr(policy, b.limit or ''):,}" for b in blocking)
    change = " ".join(f"{b.limit}={b.needed}" for b in blocking)
    command = f"anet --id {payer.alias} payments set {change}"
    return f", as {now}; run `{command}`, then pay again" if blocking else "; pay again"
