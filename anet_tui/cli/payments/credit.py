"""`anet credit`, `balance`, `redeem` and `reconcile`: a node's account on the hub."""

import contextlib
import uuid
from collections.abc import Iterator
from typing import Annotated

import typer

from anet_tui.cli.support.common import Limit, NodeName, Yes, join_network_of, with_client
from anet_tui.cli.support.output import AsJson, Exit, note, print_json, print_table, print_text
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.cli.tasks.commands import OLDER
from anet_tui.client.client import Client
from anet_tui.formatting.amounts import credits_in
from anet_tui.formatting.values import counted, local_time, short_id
from hub.client.pages import pages
from hub.protocol import limits
from hub.protocol.base import build
from hub.protocol.errors import AnetError
from hub.protocol.payments.ledger import Balance, Grant, LedgerEntry, LedgerQuery
from node.config.selection import current_identity
from node.control.models import RedeemOrder

app = typer.Typer(help="Issue credits, as the hub's admin. No real money moves.")

Amount = Annotated[str, typer.Argument(metavar="N", help="Whole credits.")]
Reference = Annotated[
    str | None, typer.Option("--ref", help="For the books. The same one never counts twice.")
]


@app.command(context_settings={"ignore_unknown_options": True})  # So that -5 is an amount.
@with_client
async def grant(
    client: Client, node: NodeName, amount: Amount, reference: Reference = None, yes: Yes = False
) -> None:
    """Give credits to a node of this network, or to any AID on the hub."""
    number = credits_in(amount)
    confirm_as_operator(f"Issue {counted(number, 'credit')} to {node}?", yes)
    with _once(reference) as once:
        await client.hub.grant(build(Grant, node=node, amount=number, reference=once))
    note(f"{node} has been granted {counted(number, 'credit')}, once, under the reference {once}.")


@with_client
async def balance(client: Client, limit: Limit = 20, as_json: AsJson = False) -> None:
    """Show the identity's credit, what is held for open tasks, and its ledger."""
    folder = current_identity(client.home)
    await join_network_of(client, folder)
    account = await _statement(client, folder.identity().aid, limit)
    if as_json:
        return print_json(account)
    print_text(f"{folder.alias} has {_funds(account.balance, account.held)}.")
    if account.entries:
        heading = ["TIME", "KIND", "CHANGE", "HELD", "TASK", "PEER OR REFERENCE"]
        print_table(heading, map(_row, account.entries))
    else:
        note(f"The hub's admin gives it some with `anet credit grant {account.aid} N`.")
    return note(OLDER) if account.next_cursor else None


@with_client
async def redeem(
    client: Client, amount: Amount, reference: Reference = None, yes: Yes = False
) -> None:
    """Hand the identity's credits back to the hub, for good. No real money moves."""
    number, folder = credits_in(amount), current_identity(client.home)
    confirm_as_operator(f"Give up {counted(number, 'credit')} of {folder.alias} for good?", yes)
    with _once(reference) as once:
        order = build(RedeemOrder, amount=number, reference=once)
        await client.daemon.market.redeem(folder.identity().aid, order)
    redeemed = counted(number, "credit")
    note(f"{folder.alias} has redeemed {redeemed}, once, under the reference {once}.")


@with_client
async def reconcile(client: Client, as_json: AsJson = False) -> None:
    """Compare the hub's ledger with what the identity signed. Exits 1 if they differ."""
    folder = current_identity(client.home)
    found = await client.daemon.market.reconcile(folder.identity().aid)
    if as_json:
        print_json(found)
    else:
        verdict = "differs from" if found.problems else "agrees with"
        summary = f"The ledger {verdict} what {folder.alias} signed"
        print_text("\n".join([f"{summary}: {_funds(found.balance, found.held)}.", *found.problems]))
    raise typer.Exit(Exit.FAILED if found.problems else Exit.DONE)


async def _statement(client: Client, aid: str, limit: int) -> Balance:
    query = LedgerQuery(node=aid, limit=limits.PAGE_ROWS)
    found = [p async for p in pages(client.hub.balance, query, limit, lambda page: page.entries)]
    entries = [entry for page in found for entry in page.entries]
    return found[0].model_copy(update={"entries": entries, "next_cursor": found[-1].next_cursor})


def _funds(spendable: int, held: int) -> str:
    return f"{counted(spendable, 'credit')} to spend, and {held:,} held"


def _row(entry: LedgerEntry) -> list[str | None]:
    changes = (f"{change:+,}" if change else None for change in (entry.change, entry.held_change))
    task = entry.task_id and short_id(entry.task_id)
    return [local_time(entry.at), entry.kind, *changes, task, entry.peer or entry.reference]


@contextlib.contextmanager
def _once(reference: str | None) -> Iterator[str]:
    """Yield the order's idempotency reference, and print it if the hub's reply is lost."""
    once = str(uuid.uuid4()) if reference is None else reference
    try:
        yield once
    except AnetError as error:
        if error.transient:
            note(f"It may have been booked; to be safe, repeat it with --ref {once}.")
        raise
