"""A node's payments. Each is checked and recorded in one transaction, before the hub sees it."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from weakref import WeakValueDictionary

from hub.client.link import HubLink
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.signing import content_id
from hub.protocol.payments.quotes import Authorization, Redemption
from hub.protocol.tasks.models import TaskSummary
from hub.sqlite.writer import SqliteTransaction
from hub.support.clock import earliest_now, latest_now
from node.config.folder import NodeFolder
from node.home_files import read_or_default, write_model
from node.identity.notary import Notary
from node.payments.limits import (
    Blocked,
    PolicyChange,
    SpendingPolicy,
    Spent,
    Tier,
    limits_in_the_way,
)
from node.payments.models import Payment
from node.payments.prices import check_price
from node.worker.journal import Journal


@dataclass(eq=False, repr=False)
class Wallet:
    _folder: NodeFolder
    _link: HubLink
    _journal: Journal
    _notary: Notary
    _wake_worker: Callable[[], None]
    _locks: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)
    _unanswered: bool = True
    """False once the journal is known to hold no authorization whose fate is unknown."""

    def policy(self) -> SpendingPolicy:
        return read_or_default(self._folder.path / "payments.json", SpendingPolicy)

    async def change_policy(self, change: PolicyChange) -> SpendingPolicy:
        policy = self.policy()
        payees = [
            p
            for p in dict.fromkeys([*policy.payees, *change.add_payees])
            if p not in change.remove_payees
        ]
        changed = build(SpendingPolicy, **{**dict(policy), **change.limits, "payees": payees})
        if changed != policy:
            write_model(self._folder.path / "payments.json", changed)
            # Which settings, but not to what: agents can read the chain.
            names = [name for name, value in changed if value != getattr(policy, name)]
            await self._notary.note("policy.changed", payments=names)
        return changed

    async def spent(self, days: int = 1) -> dict[date, Spent]:
        async with self._journal.transaction() as tx:
            today = await _today(tx)
            wanted = (today - timedelta(days=back) for back in range(days))
            return {day: await _spent_between(tx, day, day) for day in wanted}

    async def pay(self, task: TaskSummary, tier: Tier) -> Payment:
        """Pay a quote, or raise the hub's error. The worker retries an unknown outcome."""
        try:
            async with self._one_at_a_time(task.id):
                return await self._pay(task, tier)
        finally:
            if self._unanswered:
                self._wake_worker()

    async def _pay(self, task: TaskSummary, tier: Tier) -> Payment:
        objection = None
        if tier != "manual" and task.pay_state == "required":
            objection = (await check_price(task, self._link.entry)).objection
        key = {"task_id": task.id, "attempt": task.attempt}
        async with self._journal.transaction() as tx:
            earlier = await tx.one(
                "SELECT jws FROM authorizations WHERE task_id = :task_id AND attempt = :attempt",
                **key,
            )
            if earlier:
                jws = earlier["jws"]
            elif blocked := await self._blocked(tx, task, tier, objection):
                return Payment(spend_refusal=blocked.reason, limit=blocked.limit)
            else:
                jws = await self._authorize(tx, task, tier)
        await self._submit(task.id, jws)
        return Payment(authorization_id=content_id(jws.encode()), reused=earlier is not None)

    async def consider(self, task: TaskSummary) -> None:
        """Pay a new quote if the automatic limits allow it, or else leave it to the operator."""
        try:
            async with self._one_at_a_time(task.id):
                if not (await self._pay(task, "auto")).spend_refusal:
                    return
        except AnetError as error:
            if _fate_unknown(error):
                raise
        await self._link.defer(task.id)

    async def resubmit(self) -> None:
        if not self._unanswered:
            return
        self._unanswered = False
        try:
            async with self._journal.transaction() as tx:
                unanswered = await tx.all("SELECT task_id FROM authorizations WHERE NOT taken")
            for row in unanswered:
                async with self._one_at_a_time(row["task_id"]):
                    await self._resubmit(row["task_id"])
        except BaseException:
            self._unanswered = True
            raise

    async def redeem(self, amount: int, network: str, reference: str) -> None:
        signer, facts = self._notary.signer, {"amount": str(amount), "reference": reference}
        order = build(
            Redemption,
            type="anet.redemption/1",
            payer=signer.aid,
            network=network,
            at=int(time.time()),
            **facts,
        )
        await self._notary.note("credit.redeemed", **facts)  # First, so that no debit lacks it.
        await self._link.redeem(signer.jws(order.model_dump()))

    def _one_at_a_time(self, task_id: str) -> asyncio.Lock:
        """Return the task's lock, so no try deletes an authorization that another is charging."""
        return self._locks.setdefault(task_id, asyncio.Lock())

    async def _resubmit(self, task_id: str) -> None:
        async with self._journal.transaction() as tx:
            rows = await tx.all(
                "SELECT jws FROM authorizations WHERE task_id = :id AND NOT taken", id=task_id
            )
        for row in rows:
            try:
                await self._submit(task_id, row["jws"])
            except AnetError as error:
                if _fate_unknown(error):
                    raise

    async def _blocked(
        self, tx: SqliteTransaction, task: TaskSummary, tier: Tier, objection: Reason | None
    ) -> Blocked | None:
        if task.pay_state != "required" or not task.price:
            reason = (
                Reason.QUOTE_EXPIRED if task.pay_state == "expired" else Reason.NO_PENDING_QUOTE
            )
            raise AnetError(reason, "The task has no quote that waits.", id=task.id)
        # A jump of the clock opens no new day's allowance, until it is believed.
        spent = await _spent_between(tx, date.fromtimestamp(earliest_now()), await _today(tx))
        try:
            policy = self.policy()  # Last, so that what the operator has just forbidden counts.
        except AnetError:
            if tier == "manual":
                raise
            return Blocked(Reason.PAYEES_UNREADABLE)
        if tier != "manual" and task.node_aid not in policy.payees:
            objection = Reason.PAYEE_NOT_ALLOWED
        passed = limits_in_the_way(policy, tier, task.price, spent)
        return passed[0] if passed else Blocked(objection) if objection else None

    async def _authorize(self, tx: SqliteTransaction, task: TaskSummary, tier: Tier) -> str:
        signer = self._notary.signer
        terms = {"task_id": task.id, "amount": str(task.price)}
        order = build(
            Authorization,
            type="anet.authorization/1",
            payer=signer.aid,
            payee=task.node_aid,
            network=task.ledger,
            attempt=task.attempt,
            nonce=secrets.token_hex(16),
            at=int(time.time()),
            **terms,
        )
        jws = signer.jws(order.model_dump())
        row = {"task_id": task.id, "attempt": task.attempt, "amount": task.price, "jws": jws}
        await tx.insert(
            "authorizations", row | {"tier": tier, "day": (await _today(tx)).isoformat()}
        )
        facts = {"peer": task.node_aid, "tier": tier, "network": task.ledger}
        await self._notary.note_in(tx, "payment.authorized", **terms, **facts)
        return jws

    async def _submit(self, task_id: str, jws: str) -> None:
        key = {"task_id": task_id, "jws": jws}
        try:
            await self._link.pay(task_id, jws)
        except BaseException as error:
            if isinstance(error, AnetError) and not _fate_unknown(error):
                async with self._journal.transaction() as tx:  # It will never be charged.
                    await tx.execute(
                        """DELETE FROM authorizations
                           WHERE task_id = :task_id AND jws = :jws AND NOT taken""",
                        **key,
                    )
            else:
                self._unanswered = True
            raise
        with contextlib.suppress(AnetError):  # Left untaken, it is only submitted once more.
            async with self._journal.transaction() as tx:
                if await tx.update("authorizations", {"taken": True}, **key, taken=False):
                    await self._notary.note_in(tx, "payment.settled", task_id=task_id)


def _fate_unknown(error: AnetError) -> bool:
    """Return whether the payment may have been charged, by this try or an earlier one."""
    return error.transient or error.http_status in (401, 403, 421, 429)


async def _today(tx: SqliteTransaction) -> date:
    """Return today's date, and move payments dated later by a wrong clock to today."""
    today = date.fromtimestamp(latest_now())
    await tx.execute("UPDATE authorizations SET day = :day WHERE day > :day", day=today.isoformat())
    return today


async def _spent_between(tx: SqliteTransaction, first: date, last: date) -> Spent:
    rows = await tx.all(
        """SELECT tier, sum(amount) AS amount FROM authorizations
           WHERE day BETWEEN :first AND :last GROUP BY tier""",
        first=first.isoformat(),
        last=last.isoformat(),
    )
    by_tier = {row["tier"]: row["amount"] for row in rows}
    return Spent(sum(by_tier.values()), by_tier.get("agent", 0))
