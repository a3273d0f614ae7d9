import asyncio
import contextlib
import sqlite3

import pytest

from hub.api.local_link import LocalLink
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.receipts import verify_result
from hub.protocol.payments.ledger import LedgerQuery
from hub.protocol.payments.skills import Terms
from node.control.models import RedeemOrder
from node.node_client import NodeClient
from node.payments.limits import PolicyChange
from node.payments.reconcile import reconcile
from node.worker.journal import Journal
from tests.support.agents import ended
from tests.support.clock import YEAR, clock_off_by
from tests.support.exchange import Exchange, suffering
from tests.support.hub import refused
from tests.support.payments import allow, funds, grant, offer, skill_task


@pytest.fixture
async def seller(client):
    await client.create_node(alias="buyer", runtime="manual")
    node = await client.create_node(alias="seller", runtime="manual", concurrency=5)
    await offer(client, "seller", command=["cat"], price=3)
    await grant(client.hub, "buyer", 100)
    return node.aid


@pytest.fixture
def buy(client, seller):
    async def buy(**args):
        return await ended(client, await client.daemon.send("buyer", skill_task("seller", **args)))

    return buy


@pytest.fixture
def wallet(daemon, seller):
    return daemon.fleet.running("buyer").worker.wallet


async def test_by_default_nobody_can_pay_and_nothing_is_signed(client, buy, wallet, daemon):
    task = await buy()
    assert (task.state, task.reason) == ("input-required", "needs_operator_approval")
    for tier, limit in [("agent", "agent_max"), ("manual", "explicit_max")]:
        payment = await wallet.pay(task, tier)
        assert (payment.spend_refusal, payment.limit) == ("over_single_limit", limit)
    chain = await daemon.fleet.running("buyer").notary.entries(since=0, limit=50)
    assert not [entry for entry in chain if "payment" in entry.event_type]
    assert await funds(client.hub, "buyer") == (100, 0)


async def test_each_tier_has_its_own_limits(client, seller, buy, wallet):
    tasks = [await buy(n=n) for n in range(4)]

    async def refusal(number, tier):
        return (await wallet.pay(tasks[number], tier)).spend_refusal

    await allow(client, "buyer", agent_max=3, agent_daily_max=3, explicit_max=3, daily_max=9)
    assert [await refusal(0, "agent"), await refusal(0, "manual")] == ["payee_not_allowed", None]
    await allow(client, "buyer", [seller])
    assert await refusal(1, "agent") is None
    assert [await refusal(2, "agent"), await refusal(2, "manual")] == [
        "over_agent_daily_limit",
        None,
    ]
    await client.control_node("buyer", "restart")
    assert (await client.daemon.market.pay("buyer", tasks[3])).spend_refusal == "over_daily_limit"
    assert (await wallet.pay(tasks[0], "manual")).reused


async def test_only_the_operator_pays_more_than_the_signed_price(client, seller, buy, wallet):
    task = await buy()
    await allow(client, "buyer", [seller], agent_max=9, agent_daily_max=9, daily_max=9)
    await offer(client, "seller", command=["cat"], price=2)
    assert (await wallet.pay(task, "agent")).spend_refusal == "quote_above_card_price"
    await offer(client, "seller", command=["cat"], price=3, allow_only=True)
    assert (await wallet.pay(task, "agent")).spend_refusal == "card_price_unavailable"


async def test_five_paid_calls_at_once_get_five_receipts_and_a_sixth_meets_the_limit(
    client, seller, buy
):
    await allow(client, "buyer", [seller], auto_max=3, daily_max=15)
    tasks = await asyncio.gather(*(buy() for _ in range(6)))
    done = [task for task in tasks if task.state == "completed"]
    assert [verify_result(task).status for task in done] == ["verified"] * 5
    for other in done[1:]:
        assert (
            verify_result(done[0].model_copy(update={"receipt": other.receipt})).status
            == "mismatch"
        )
    assert [await funds(client.hub, node) for node in ("buyer", "seller")] == [(85, 0), (15, 0)]


async def test_a_lost_reply_is_retried_with_the_same_authorization(
    client, seller, buy, monkeypatch
):
    real, given = LocalLink.pay, []

    async def lose_first_reply(link, task_id, authorization):
        await real(link, task_id, authorization)
        given.append(authorization)
        if len(given) == 1:
            raise AnetError(Reason.HUB_UNREACHABLE, "The reply was lost.")

    monkeypatch.setattr(LocalLink, "pay", lose_first_reply)
    await allow(client, "buyer", [seller], auto_max=3, daily_max=6)
    assert [(await buy()).state for _ in range(2)] == ["completed"] * 2
    assert given[0] == given[1] and await funds(client.hub, "buyer") == (94, 0)


async def test_a_payment_that_the_hub_refuses_uses_up_no_limit(client, seller, buy):
    await client.daemon.market.redeem("buyer", RedeemOrder(amount=99, reference="most"))
    await allow(client, "buyer", [seller], auto_max=3, explicit_max=3, daily_max=3)
    task = await buy()
    with refused("insufficient_funds"):
        await client.daemon.market.pay("buyer", task)
    await grant(client.hub, "buyer", 2)
    assert (await client.daemon.market.pay("buyer", task)).authorization_id
    assert (await ended(client, task)).pay_state == "released"


async def test_a_broken_policy_file_pays_nobody(client, seller, buy, home):
    await allow(client, "buyer", [seller], auto_max=3, daily_max=3)
    (home.nodes / "buyer" / "payments.json").write_text('{"auto_max": 3.5}')
    assert (await buy()).reason == "needs_operator_approval"


async def test_reconciling_finds_a_debit_that_the_node_never_signed(client, seller, buy, home):
    await allow(client, "buyer", [seller], auto_max=3, daily_max=3)
    task = await buy()
    for _ in range(2):
        await client.daemon.market.redeem("buyer", RedeemOrder(amount=7, reference="once"))
    buyer, sellers = [await client.daemon.market.reconcile(node) for node in ("buyer", "seller")]
    assert (buyer.balance, buyer.problems, sellers.balance, sellers.problems) == (90, [], 3, [])
    with contextlib.closing(sqlite3.connect(home.server / "hub.db")) as books, books:
        books.execute("DROP TRIGGER transfers_never_change")
        books.execute("UPDATE transfers SET reference = 'forged' WHERE kind IN ('hold', 'redeem')")
    problems = "\n".join((await client.daemon.market.reconcile("buyer")).problems)
    assert "unauthorized" in problems and "never ordered" in problems
    assert f"task {task.id} is missing" in problems


@pytest.mark.parametrize(
    ("kind", "change", "held_change", "found"),
    [
        ("grant", -5, 0, "takes 5"),
        ("release", -5, 0, "takes 5"),
        ("return", 1, -3, "another amount"),
        ("redeem", -7, 0, "never ordered"),
    ],
)
async def test_reconciling_finds_a_debit_under_any_name(
    client, seller, buy, daemon, monkeypatch, kind, change, held_change, found
):
    await client.control_node("seller", "stop")
    await allow(client, "buyer", explicit_max=3, daily_max=3)
    task = await buy()
    await client.daemon.market.pay("buyer", task)
    await client.daemon.market.redeem("buyer", RedeemOrder(amount=7, reference="once"))
    buyer = NodeClient.of(daemon.fleet, "buyer")
    true = await buyer.hub.balance(LedgerQuery())
    moves = {"kind": kind, "change": change, "held_change": held_change, "task_id": task.id}
    forged = {
        "entries": [true.entries[0].model_copy(update=moves), *true.entries],
        "balance": true.balance + change,
        "held": true.held + held_change,
    }

    async def cooked(query):
        return true.model_copy(update=forged)

    monkeypatch.setattr(buyer.hub, "balance", cooked)
    (problem,) = (await reconcile(buyer.node.notary, buyer.hub)).problems
    assert found in problem


async def test_a_payee_struck_off_while_its_card_is_fetched_is_not_paid(
    client, seller, buy, wallet, monkeypatch
):
    task, real = await buy(), LocalLink.entry
    await allow(client, "buyer", [seller], agent_max=3, agent_daily_max=3, daily_max=3)

    async def slow(link, aid):
        await wallet.change_policy(PolicyChange(remove_payees=[seller]))
        return await real(link, aid)

    monkeypatch.setattr(LocalLink, "entry", slow)
    assert (await wallet.pay(task, "agent")).spend_refusal == "payee_not_allowed"


@pytest.mark.parametrize("amount", [0, -1, 1.5, 2**63])
async def test_no_price_or_limit_is_a_bad_amount(amount):
    with refused("invalid_input"):
        build(RedeemOrder, amount=amount, reference="r")
    if amount:
        with refused("invalid_input"):
            build(Terms, price=amount)
        with refused("invalid_input"):
            build(PolicyChange, limits={"auto_max": amount})


async def test_a_journal_that_fails_once_does_not_strand_an_authorization(tmp_path, monkeypatch):
    def broken(journal):
        raise AnetError(Reason.STORAGE_FAILED, "The disk is full.")

    exchange = Exchange(tmp_path)
    await exchange.open()
    async with contextlib.aclosing(exchange):
        await grant(exchange.hub.admin, exchange.buyer.aid, 2)
        await exchange.wallet.change_policy(
            PolicyChange(limits={"explicit_max": 2, "daily_max": 2})
        )
        task = await exchange.as_buyer.send(skill_task(exchange.seller.aid, "cheap"))
        with suffering(exchange, "request lost"), refused("hub_unreachable"):
            await exchange.wallet.pay(task, "manual")
        with monkeypatch.context() as patched, refused("storage_failed"):
            patched.setattr(Journal, "transaction", broken)
            await exchange.wallet.resubmit()
        await exchange.wallet.resubmit()
        assert await funds(exchange.as_buyer, "buyer") == (0, 2)


async def test_payments_on_an_earlier_hub_are_not_missed_on_this_one(
    client, daemon, buy, monkeypatch
):
    await allow(client, "buyer", explicit_max=3, daily_max=3)
    await client.daemon.market.pay("buyer", await buy())
    buyer = NodeClient.of(daemon.fleet, "buyer")
    true = await buyer.hub.balance(LedgerQuery())

    async def problems_with_empty_books(network):
        async def empty(query):
            nothing = {"entries": [], "balance": 0, "held": 0}
            return true.model_copy(update=nothing | {"network": network})

        monkeypatch.setattr(buyer.hub, "balance", empty)
        return (await reconcile(buyer.node.notary, buyer.hub)).problems

    assert "missing from the ledger" in (await problems_with_empty_books(true.network))[0]
    assert await problems_with_empty_books("hub:another") == []


async def test_a_jump_of_the_clock_opens_no_new_days_allowance(client, buy, wallet):
    first, second = await buy(n=1), await buy(n=2)
    await allow(client, "buyer", explicit_max=3, daily_max=3)
    await wallet.pay(first, "manual")
    with clock_off_by(YEAR):
        assert (await wallet.pay(second, "manual")).spend_refusal == "over_daily_limit"


async def test_a_payment_made_under_a_clock_ahead_counts_today(client, buy, wallet):
    first, second = await buy(n=1), await buy(n=2)
    await allow(client, "buyer", explicit_max=3, daily_max=3)
    with clock_off_by(YEAR):
        assert (await wallet.pay(first, "manual")).authorization_id
    assert (await wallet.pay(second, "manual")).spend_refusal == "over_daily_limit"
