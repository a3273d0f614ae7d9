"""Whatever happens, in whatever order, the books stay right and the limits hold."""

import asyncio
import contextlib
import functools
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from hub.protocol.errors import AnetError
from hub.protocol.tasks.work import Claim, Outcome
from hub.services.payments import skills as skill_admission
from node.payments.limits import PolicyChange
from node.payments.reconcile import reconcile
from tests.support.exchange import MISHAPS, PRICES, Exchange, paying_as, suffering
from tests.support.payments import grant, skill_task

pytestmark = pytest.mark.slow

SINGLE_LIMITS = {"auto": "auto_max", "agent": "agent_max", "manual": "explicit_max"}

latest = st.integers(1, 4)
tiers = st.sampled_from(["agent", "manual"])
endings = st.sampled_from(["delivers", "fails", None])
mishaps = st.sampled_from([None, None, *MISHAPS])
limits = st.fixed_dictionaries(
    dict.fromkeys(SINGLE_LIMITS.values(), st.sampled_from([5, 5, 2, 0]))
    | {"agent_daily_max": st.sampled_from([4, 7, 2, 20]), "daily_max": st.sampled_from([12, 6, 30])}
)
listed = st.sampled_from([True, False])


def step(action):
    """A refusal is no fault, unless it is the hub's own. The invariants judge what it left."""

    @functools.wraps(action)
    def run(self, **arguments):
        self.runner.run(unless_refused(action(self, **arguments)))

    return run


async def unless_refused(action):
    try:
        await action
    except AnetError as error:
        assert error.reason not in ("internal", "storage_failed", "invalid_input"), error.message


class History(RuleBasedStateMachine):
    def __init__(self, seen):
        super().__init__()
        self.seen, self.tasks, self.running, self.delivered = seen, [], [], set()
        self.granted = 0
        self.stack = contextlib.ExitStack()
        self.exchange = Exchange(Path(self.stack.enter_context(tempfile.TemporaryDirectory())))
        self.runner = self.stack.enter_context(asyncio.Runner())
        self.runner.run(self.exchange.open())

    def teardown(self):
        with self.stack:
            try:
                self.runner.run(self._reconcile())
            finally:
                self.runner.run(self.exchange.aclose())

    async def _reconcile(self):
        await self.exchange.wallet.resubmit()
        assert (await reconcile(self.exchange.notary, self.exchange.as_buyer)).problems == []
        self.seen.update(state for (state,) in self.exchange.rows("SELECT pay_state FROM tasks"))

    def _task(self, back):
        return self.tasks[-min(back, len(self.tasks))]

    @initialize(limits=limits, credits=st.sampled_from([40, 9]))
    def begin(self, limits, credits):
        self.set_limits(limits=limits, listed=True)
        self.grant_credit(amount=credits)
        self.trade(tiers=["agent", "manual"], first=None, then=None, ending="delivers")

    @rule(limits=limits, listed=listed)
    @step
    async def set_limits(self, limits, listed):
        payees = {"add_payees" if listed else "remove_payees": [self.exchange.seller.aid]}
        change = PolicyChange(limits=limits, **payees)
        self.exchange.policy = await self.exchange.wallet.change_policy(change)

    @rule(amount=st.integers(1, 5))
    @step
    async def grant_credit(self, amount):
        await grant(self.exchange.hub.admin, self.exchange.buyer.aid, amount)
        self.granted += amount

    @rule(
        skills=st.lists(st.sampled_from(list(PRICES)), min_size=1, max_size=3), lapsed=st.booleans()
    )
    @step
    async def ask(self, skills, lapsed):
        with patch.object(skill_admission, "QUOTE_SECONDS", -1 if lapsed else 3600):
            for skill in skills:
                new = skill_task(self.exchange.seller.aid, skill)
                self.tasks.append(await self.exchange.as_buyer.send(new))

    @rule(tiers=st.lists(tiers, max_size=3), first=mishaps, then=mishaps, ending=endings)
    def trade(self, tiers, first, then, ending):
        """The usual order, which chance alone would seldom hit on."""
        self.ask(skills=["dear", "dear", "cheap"], lapsed=False)
        self.pay_at_once(orders=list(enumerate(tiers, 1)), mishap=first)
        self.buyers_round(mishap=then)
        self.sellers_round(ending=ending)

    @rule(
        orders=st.lists(st.tuples(latest, tiers), min_size=1, max_size=3),
        mishap=mishaps,
    )
    @step
    async def pay_at_once(self, orders, mishap):
        async def pay(back, tier):  # For the quote as it was first seen, however stale by now.
            paying_as.set(tier)
            payment = await self.exchange.wallet.pay(self._task(back), tier)
            self.seen[payment.spend_refusal] += 1

        with suffering(self.exchange, mishap):
            await asyncio.gather(*(unless_refused(pay(*order)) for order in orders))

    @rule(mishap=mishaps)
    @step
    async def buyers_round(self, mishap):
        wallet = self.exchange.wallet
        with suffering(self.exchange, mishap):
            await wallet.resubmit()
            quotes = (await self.exchange.buyer.link.inbox(0)).quotes
            await asyncio.gather(*(unless_refused(wallet.consider(quote)) for quote in quotes))

    @rule(ending=endings)
    @step
    async def sellers_round(self, ending):
        link = self.exchange.seller.link
        for work in (await link.inbox(2)).assignments:
            assert work.paid
            await link.start(Claim(attempt=work.attempt, key="key"))
            self.running.append(work)
        if ending and self.running:
            work = self.running.pop(0)
            if ending == "delivers":
                self.delivered.add(work.attempt.task_id)
                outcome = self.exchange.seller.signed(work, "{}")
            else:
                outcome = Outcome(attempt=work.attempt, reason="backend_failed", detail="No.")
            for _ in range(2):
                await link.finish(outcome)

    @rule(back=latest, by_seller=st.booleans(), retried=st.booleans())
    @step
    async def reject_or_cancel(self, back, by_seller, retried):
        client = self.exchange.hub.admin if by_seller else self.exchange.as_buyer
        await unless_refused(client.cancel(self._task(back).id))
        if retried:
            self.tasks.append(await self.exchange.as_buyer.retry(self._task(back).id))

    @rule()
    @step
    async def a_day_passes(self):
        hub = self.exchange.hub
        self.exchange.day += timedelta(days=1)
        await hub.services.deadlines.fail_unpaid()
        for _ in range(2):
            await hub.services.deadlines.fail_unanswered()
            hub.clock.seconds += 3600

    @rule(who=st.sampled_from(["buyer", "buyer", "hub"]))
    @step
    async def restart(self, who):
        await (self.exchange.restart_hub if who == "hub" else self.exchange.restart_buyer)()

    @invariant()
    def credit_is_conserved_and_never_negative(self):
        rows = self.exchange.rows
        assert not rows("SELECT 1 FROM entries GROUP BY transfer_seq HAVING sum(amount) <> 0")
        balances = rows("SELECT owner, held, balance FROM balances ORDER BY 1, 2")
        assert balances == rows(
            "SELECT owner, held, sum(amount) FROM entries GROUP BY 1, 2 ORDER BY 1, 2"
        )
        of_nodes = [balance for owner, _, balance in balances if owner != "hub"]
        assert sum(of_nodes) == self.granted and min(of_nodes) >= 0

    @invariant()
    def a_task_is_charged_once_and_only_delivered_work_is_paid_for(self):
        moves, earned, held = Counter(), 0, 0
        for task_id, state, price in self.exchange.rows(
            "SELECT id, state, price FROM tasks WHERE payer IS NOT NULL"
        ):
            moves[task_id, "hold", price] += 1
            if state == "completed":
                assert task_id in self.delivered
                moves[task_id, "release", price] += 1
                earned += price
            elif state in ("queued", "running"):
                held += price
            else:
                moves[task_id, "return", price] += 1
        assert moves == Counter(
            self.exchange.rows(
                """SELECT reference, kind, amount FROM transfers JOIN entries ON transfer_seq = seq
               WHERE kind <> 'grant' AND amount > 0"""
            )
        )
        buyer, seller = self.exchange.buyer.aid, self.exchange.seller.aid
        accounts = self.exchange.rows("SELECT owner, held, balance FROM balances")
        balances = Counter({(owner, held): balance for owner, held, balance in accounts})
        assert (balances[seller, 0], balances[buyer, 1]) == (earned, held)

    @invariant()
    def no_limit_is_passed(self):
        charged, spent = (
            dict(self.exchange.rows("SELECT authorization_id, price FROM tasks")),
            Counter(),
        )
        for authorization, signing in self.exchange.signings.items():
            if price := charged.get(authorization):
                tier, day, policy = signing.tier, signing.day, signing.policy
                self.seen[tier] += 1
                spent.update({day: price, (day, tier): price})
                assert price <= getattr(policy, SINGLE_LIMITS[tier])
                assert spent[day] <= policy.daily_max
                assert tier != "agent" or spent[day, tier] <= policy.agent_daily_max
                assert tier == "manual" or policy.payees


def test_any_history_keeps_the_books_right_and_the_limits():
    seen = Counter()
    # Shrinking would open a hub thousands of times.
    quick = settings(max_examples=20, stateful_step_count=30, phases=[Phase.generate])
    run_state_machine_as_test(lambda: History(seen), settings=quick)
    ends = {"released", "returned", "rejected", "expired"}
    wanted = {*SINGLE_LIMITS, *ends, "over_single_limit", "over_daily_limit"}
    assert not wanted - seen.keys(), "the histories were too tame"
