"""The double-entry ledger. Each transfer is two entries that sum to zero and never change."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from hub.protocol.payments.ledger import EntryKind, LedgerEntry
from hub.store.accounts.audit import AuditEntry, insert_audit
from hub.store.engines.base import Engine, Queries, Transaction
from hub.store.sql import Where

HUB = "hub"
"""The owner of the account that credits are issued from, and redeemed to."""


@dataclass(frozen=True)
class LedgerAccount:
    owner: str
    held: bool = False


@dataclass(frozen=True)
class Transfer:
    kind: EntryKind
    source: LedgerAccount
    target: LedgerAccount
    amount: int
    reference: str
    """A task's id, or whatever makes a grant or a redemption happen once."""
    payee: str | None = None


async def balance_of(db: Queries, account: LedgerAccount) -> int:
    row = await db.one(
        "SELECT balance FROM balances WHERE owner = :owner AND held = :held", **vars(account)
    )
    return int(row["balance"]) if row else 0


async def post(tx: Transaction, transfer: Transfer) -> None:
    party = transfer.target.owner if transfer.source.owner == HUB else transfer.source.owner
    facts = {"kind": transfer.kind, "reference": transfer.reference, "payee": transfer.payee}
    seq = await tx.insert("transfers", facts | {"party": party, "at": time.time()})
    for account, amount in (
        (transfer.source, -transfer.amount),
        (transfer.target, transfer.amount),
    ):
        await tx.insert("entries", {"transfer_seq": seq, "amount": amount, **vars(account)})


class LedgerStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def transfer(
        self,
        transfer: Transfer,
        party: str,
        decide: Callable[[int | None, int], bool],
        audit: AuditEntry,
    ) -> None:
        """Post a transfer if `decide` agrees, given its reference's past amount and the balance."""
        async with self._db.write() as tx:
            before = await tx.one(
                """SELECT amount FROM transfers t JOIN entries e ON e.transfer_seq = t.seq
                   WHERE party = :party AND kind = :kind AND reference = :reference
                     AND amount > 0""",
                party=party,
                kind=transfer.kind,
                reference=transfer.reference,
            )
            if decide(before["amount"] if before else None, await balance_of(tx, transfer.source)):
                await post(tx, transfer)
                await insert_audit(tx, audit)

    async def balances(self, owner: str) -> tuple[int, int]:
        """Return the spendable balance and the held balance."""
        rows = await self._db.all(
            "SELECT held, balance FROM balances WHERE owner = :owner", owner=owner
        )
        found = {row["held"]: row["balance"] for row in rows}
        return found.get(0, 0), found.get(1, 0)

    async def statement(
        self, owner: str, limit: int, cursor: str | None
    ) -> tuple[int, int, list[LedgerEntry]]:
        """Return both balances and up to `limit` entries, newest first, from one snapshot."""
        where = Where()
        where.add("e.owner = :owner", owner=owner)
        where.before("e.transfer_seq", cursor)
        of_a_task = "t.payee IS NOT NULL"
        balance = "SELECT balance FROM balances WHERE owner = :owner AND held ="
        rows = await self._db.all(
            f"""SELECT t.seq, t.at, t.kind,
                       ({balance} FALSE) AS balance, ({balance} TRUE) AS held,
                       e.change, e.held_change,
                       CASE WHEN t.party = :owner THEN t.payee ELSE t.party END AS peer,
                       CASE WHEN {of_a_task} THEN t.reference END AS task_id,
                       CASE WHEN NOT {of_a_task} THEN t.reference END AS reference
                FROM (SELECT transfer_seq,
                             sum(CASE WHEN held THEN 0 ELSE amount END) AS change,
                             sum(CASE WHEN held THEN amount ELSE 0 END) AS held_change
                      FROM entries e INDEXED BY entries_by_owner WHERE {where}
                      GROUP BY transfer_seq ORDER BY transfer_seq DESC LIMIT :limit) e
                CROSS JOIN transfers t ON t.seq = e.transfer_seq ORDER BY t.seq DESC""",
            limit=limit,
            **where.values,
        )
        if not rows:
            return *await self.balances(owner), []
        entries = [LedgerEntry.model_validate(row) for row in rows]
        return rows[0]["balance"] or 0, rows[0]["held"] or 0, entries
