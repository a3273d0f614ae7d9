"""Compare the hub's ledger with the node's signed audit chain."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from hub.client.hub_client import HubClient
from hub.client.pages import pages
from hub.protocol import limits
from hub.protocol.payments.ledger import LedgerEntry, LedgerQuery
from node.identity.chain import ChainEntry
from node.identity.notary import Notary
from node.payments.models import Reconciliation


@dataclass
class _Evidence:
    authorized: set[tuple[str, str, str]] = field(default_factory=set)
    settled: set[str] = field(default_factory=set)
    delivered: set[str] = field(default_factory=set)
    redeemed: set[tuple[str | None, str]] = field(default_factory=set)


async def reconcile(notary: Notary, hub: HubClient) -> Reconciliation:
    """Check that each ledger entry matches the audit chain. Grants cannot be checked."""
    # What was settled before the ledger was read must be in it; what is in it, in the chain after.
    settled = {entry.payload["task_id"] async for entry in _chain(notary, "payment.settled")}
    ledger = [page async for page in pages(hub.balance, LedgerQuery(limit=limits.PAGE_ROWS))]
    first, entries = ledger[0], [entry for page in ledger for entry in page.entries]
    evidence = _Evidence()
    async for entry in _chain(notary, "payment.authorized"):
        paid = entry.payload
        if paid["network"] == first.network:  # The node may have been on another hub before.
            evidence.authorized.add((paid["task_id"], paid["amount"], paid["peer"]))
    evidence.settled = settled & {task for task, _, _ in evidence.authorized}
    async for entry in _chain(notary, "interaction.receipt"):
        evidence.delivered.add(entry.payload["task_id"])
    async for entry in _chain(notary, "credit.redeemed"):
        evidence.redeemed.add((entry.payload["reference"], entry.payload["amount"]))
    problems = _problems(entries, evidence)
    totals = sum(e.change for e in entries), sum(e.held_change for e in entries)
    if totals != (first.balance, first.held):
        problems.append(
            f"The entries add up to {totals[0]} and {totals[1]} held, not to the balance."
        )
    return Reconciliation(
        balance=first.balance, held=first.held, entries=len(entries), problems=problems
    )


def _problems(entries: list[LedgerEntry], evidence: _Evidence) -> list[str]:
    holds: dict[str | None, int] = {}
    problems = [
        f"Entry {entry.seq} {problem}."
        for entry in reversed(entries)
        if (problem := _problem(entry, holds, evidence))
    ]
    missing = sorted(evidence.settled - holds.keys())
    return [
        *problems,
        *(f"The payment for task {task} is missing from the ledger." for task in missing),
    ]


def _problem(entry: LedgerEntry, holds: dict[str | None, int], evidence: _Evidence) -> str | None:
    """Return an entry's problem, if any. Consume matched evidence, and update `holds`."""
    task, debit = entry.task_id, -entry.change
    if entry.kind == "hold":
        repeated, holds[task] = task in holds, debit
        if repeated or (task, str(debit), entry.peer) not in evidence.authorized:
            return f"charges {debit} for task {task}, unauthorized"
        if entry.held_change != debit:
            return f"holds another amount for task {task} than it charges"
    elif entry.kind == "redeem":
        if (order := (entry.reference, str(debit))) not in evidence.redeemed:
            return f"redeems {debit}, which this node never ordered"
        evidence.redeemed.remove(order)
    elif debit > 0:
        return f"takes {debit}, which no {entry.kind} may do"
    elif entry.held_change:
        held = holds.get(task)
        if held is not None:
            holds[task] = 0
        if held != -entry.held_change or (entry.kind != "release" and entry.change != held):
            return f"settles task {task} for another amount than was held"
    if entry.kind == "release" and entry.change and task not in evidence.delivered:
        return f"pays for task {task}, for which this node signed no receipt"
    return None


async def _chain(notary: Notary, event: str) -> AsyncIterator[ChainEntry]:
    since = 0
    while page := await notary.entries(since=since, limit=1_000, event_type=f"anet.{event}"):
        for entry in page:
            yield entry
        since = page[-1].seq + 1
