"""The hub's side of paying, with both nodes played by the test."""

import asyncio
import json
import time

import pytest
from jwt import api_jws
from x402.schemas import PaymentRequired, SettleResponse

from hub.protocol import limits
from hub.protocol.errors import AnetError
from hub.protocol.identity.signing import decode
from hub.protocol.payments.ledger import Grant, LedgerQuery
from hub.protocol.payments.quotes import x402_metadata
from hub.protocol.payments.skills import Terms
from hub.protocol.tasks.work import Outcome
from hub.services.payments import skills
from tests.support.hub import refused, send
from tests.support.payments import funds, grant, skill_task
from tests.support.runs import PlayedRun


class Deal:
    def __init__(self, hub, sam, buyer, seller):
        self.hub, self.sam, self.buyer, self.seller = hub, sam, buyer, seller
        self.as_buyer = hub.client(buyer.token)

    async def quote(self, **args):
        return await self.as_buyer.send(skill_task(self.seller.aid, **args))

    def authorization(self, task, signer=None, **changes):
        terms = {"type": "anet.authorization/1", "payer": self.buyer.aid, "payee": self.seller.aid}
        terms |= {
            "amount": "3",
            "network": task.ledger,
            "task_id": task.id,
            "attempt": task.attempt,
        }
        terms |= {"nonce": "n", "at": int(time.time())}
        return (signer or self.buyer).identity.signer().jws(terms | changes)

    async def paid(self):
        task = await self.quote()
        await self.buyer.link.pay(task.id, self.authorization(task))
        return task

    async def books(self):
        return await funds(self.sam, "buyer"), await funds(self.hub.admin, "seller")


@pytest.fixture
async def deal(hub):
    sam = await hub.user("sam")
    buyer, seller = await hub.node("buyer", sam), await hub.node("seller")
    await seller.publish(policy="closed", acts=True, skills={"work": Terms(price=3)})
    await grant(hub.admin, buyer.aid, 10)
    return Deal(hub, sam, buyer, seller)


async def test_credit_is_held_at_payment_and_released_with_the_result(deal):
    task = await deal.quote()
    assert (task.state, task.effect_status, task.price) == ("input-required", "PAYMENT_REQUIRED", 3)
    assert (await deal.seller.link.inbox(1)).assignments == []
    authorization = deal.authorization(task)
    await asyncio.gather(*(deal.buyer.link.pay(task.id, authorization) for _ in range(3)))
    assert await deal.books() == ((7, 3), (0, 0))
    await deal.seller.complete("{}")
    await deal.buyer.link.pay(task.id, authorization)
    assert await deal.books() == ((7, 0), (3, 0))
    entries = (await deal.as_buyer.balance(LedgerQuery())).entries
    moves = [(entry.kind, entry.change, entry.held_change) for entry in entries]
    assert moves == [("release", 0, -3), ("hold", -3, 3), ("grant", 10, 0)]
    assert (entries[0].task_id, entries[0].peer) == (task.id, deal.seller.aid)


@pytest.mark.parametrize(
    "ending", ["fails", "buyer cancels", "seller cancels", "deleted", "silent"]
)
async def test_any_other_ending_returns_the_credit(deal, hub, ending):
    task = await deal.paid()
    if ending == "fails":
        await deal.seller.fail()
    elif ending == "buyer cancels":
        assert (await deal.as_buyer.cancel(task.id)).cancel_requested
    elif ending == "seller cancels":
        await deal.seller.take()
        await hub.admin.cancel(task.id)
    elif ending == "deleted":
        await hub.admin.delete_node("seller")
    else:
        attempt = (await deal.seller.take()).attempt
        for hub.clock.seconds in (0, 1e6):
            await hub.services.deadlines.fail_unanswered()
        await deal.seller.link.finish(Outcome(attempt=attempt, result="{}"))
        assert (await hub.admin.task(task.id)).late_result == "{}"
    returned = await deal.sam.task(task.id)
    assert (returned.pay_state, returned.result, returned.late_result) == ("returned", None, None)
    assert await funds(deal.sam, "buyer") == (10, 0)


async def test_a_buyer_cannot_cancel_running_work_to_have_it_free(deal):
    task = await deal.paid()
    work = await deal.seller.take()
    asked = await deal.sam.cancel(task.id)
    assert (asked.state, asked.cancel_requested) == ("running", True)
    await deal.hub.node("mine", deal.sam)
    with refused("wrong_state", "paid for"):
        await deal.sam.reassign(task.id, "mine")
    await deal.seller.link.finish(deal.seller.signed(work, "{}"))
    assert await deal.books() == ((7, 0), (3, 0))


async def test_a_paid_task_stays_ended_and_its_retry_is_quoted_anew(deal):
    task = await deal.paid()
    await deal.seller.fail()
    again = await deal.sam.retry(task.id)
    assert (again.retry_of, again.pay_state) == (task.id, "required")
    with refused("binding_mismatch"):
        await deal.buyer.link.pay(again.id, deal.authorization(task))


@pytest.mark.parametrize("paid", [False, True])
async def test_a_sellers_retry_is_not_paid_without_the_buyers_operator(deal, hub, paid):
    task = await (deal.paid() if paid else deal.quote())
    await deal.as_buyer.cancel(task.id)
    assert (await hub.admin.retry(task.id)).reason == "needs_operator_approval"
    assert (await deal.buyer.link.inbox(0)).quotes == []


async def test_an_order_from_beyond_all_clocks_is_bad_input(deal):
    task, signer = await deal.quote(), deal.buyer.identity.signer()
    header, terms, _ = deal.authorization(task).split(".")
    far = json.dumps(json.loads(decode(terms)) | {"at": 10**400}).encode()
    with refused("invalid_input"):
        await deal.buyer.link.pay(
            task.id, api_jws.encode(far, signer.key, "EdDSA", json.loads(decode(header)))
        )


async def test_a_bad_redemption_is_refused_with_its_code_and_moves_nothing(deal):
    network = (await deal.as_buyer.balance(LedgerQuery())).network
    terms = {"type": "anet.redemption/1", "payer": deal.buyer.aid, "network": network}
    terms |= {"amount": "4", "reference": "r", "at": int(time.time())}

    async def redeem(**changes):
        await deal.buyer.link.redeem(deal.buyer.identity.signer().jws(terms | changes))

    for changes, reason in [
        *(({"amount": amount}, "invalid_amount") for amount in ("0", "-1", "1.5", "9" * 40)),
        *(({"amount": amount}, "insufficient_funds") for amount in ("11", str(2**63))),
        ({"at": int(time.time()) - 301}, "authorization_expired"),
        ({"payer": deal.seller.aid}, "payer_mismatch"),
        ({"type": "anet.authorization/1"}, "invalid_input"),
    ]:
        with refused(reason):
            await redeem(**changes)
    assert await funds(deal.sam, "buyer") == (10, 0)
    await redeem()
    await redeem()
    with refused("message_id_reused"):
        await redeem(amount="5")
    assert await funds(deal.sam, "buyer") == (6, 0)


async def test_quotes_and_receipts_are_what_the_x402_package_reads(deal):
    async def read(task, key):
        return x402_metadata(await deal.sam.task(task.id))[f"x402.payment.{key}"]

    def validated(model, sent):
        """The models drop a key that they do not know, so it must also come back unchanged."""
        parsed = model.model_validate_json(json.dumps(sent), strict=True)
        assert parsed.model_dump(by_alias=True, exclude_unset=True) == sent
        return parsed

    quoted = await deal.quote()
    (option,) = validated(PaymentRequired, await read(quoted, "required")).accepts
    assert (option.amount, option.pay_to, option.network) == ("3", deal.seller.aid, quoted.ledger)
    for end, success in ((deal.seller.complete, True), (deal.seller.fail, False)):
        task = await deal.paid()
        await end()
        (receipt,) = [validated(SettleResponse, sent) for sent in await read(task, "receipts")]
        assert (receipt.success, receipt.payer, receipt.amount) == (success, deal.buyer.aid, "3")


async def test_a_bad_authorization_is_refused_with_its_code_and_moves_nothing(deal, hub):
    task, other = await deal.quote(), await deal.quote()
    stranger = await hub.node("stranger", deal.sam)
    header, payload, signature = deal.authorization(task).split(".")
    altered = ".".join([header, deal.authorization(task, amount="1").split(".")[1], signature])
    amounts = ["0", "-3", "3.0", "2", "4", str(2**63), "9" * 40, 3]
    for jws, reason in [
        *((deal.authorization(task, amount=amount), "invalid_amount") for amount in amounts),
        (deal.authorization(task, at=int(time.time()) - 301), "authorization_expired"),
        (deal.authorization(task, at=int(time.time()) + 3600), "authorization_expired"),
        (deal.authorization(task, payee=stranger.aid), "option_not_offered"),
        (deal.authorization(task, payer=stranger.aid), "payer_mismatch"),
        (deal.authorization(task, network="hub:other"), "network_mismatch"),
        (deal.authorization(other), "binding_mismatch"),
        (deal.authorization(task, signer=stranger), "unverified"),
        (altered, "unverified"),
        (payload, "unverified"),
    ]:
        with refused(reason):
            await deal.buyer.link.pay(task.id, jws)
    with refused("task_not_found"):
        await stranger.link.pay(task.id, deal.authorization(task, stranger, payer=stranger.aid))
    await deal.as_buyer.cancel(other.id)
    with refused("no_pending_quote"):
        await deal.buyer.link.pay(other.id, deal.authorization(other))
    assert await deal.books() == ((10, 0), (0, 0))
    await deal.buyer.link.pay(task.id, deal.authorization(task))
    with refused("duplicate_binding"):
        await deal.buyer.link.pay(task.id, deal.authorization(task, nonce="another"))


async def test_payments_at_once_never_overdraw(deal):
    tasks = [await deal.quote() for _ in range(5)]
    payments = (deal.buyer.link.pay(task.id, deal.authorization(task)) for task in tasks)
    outcomes = await asyncio.gather(*payments, return_exceptions=True)
    assert [o.reason for o in outcomes if isinstance(o, AnetError)] == ["insufficient_funds"] * 2
    assert await funds(deal.sam, "buyer") == (1, 9)


async def test_an_unpaid_quote_lapses(deal, hub, monkeypatch):
    monkeypatch.setattr(skills, "QUOTE_SECONDS", -1)
    task = await deal.quote()
    with refused("quote_expired", f"`anet task retry {task.id}`"):
        await deal.buyer.link.pay(task.id, deal.authorization(task))
    await hub.services.deadlines.fail_unpaid()
    lapsed = await deal.sam.task(task.id)
    assert (lapsed.state, lapsed.pay_state, lapsed.effect_status) == (
        "failed",
        "expired",
        "UNAVAILABLE",
    )


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"per_caller_per_min": 1}, "quota_caller_per_min"),
        ({"per_caller_per_day": 1}, "quota_caller_per_day"),
        ({"per_caller_inflight": 1}, "caller_busy"),
        ({"global_per_min": 1}, "busy"),
        ({"max_inflight": 1}, "busy"),
        ({"max_args_bytes": 2}, "args_too_large"),
    ],
)
async def test_quotas_hold_for_a_person_across_their_nodes(deal, terms, reason):
    await deal.seller.publish(skills={"work": Terms(**terms)})
    assert (await deal.quote()).state == "queued"
    turned_away = await deal.sam.send(skill_task(deal.seller.aid, x=1))
    assert (turned_away.reason, turned_away.effect_status) == (reason, "UNAVAILABLE")


async def test_a_skill_is_kept_from_denied_and_unlisted_peers_but_not_once_paid(deal):
    paid, quoted = await deal.paid(), await deal.quote()
    await deal.seller.publish(skills={"work": Terms(price=3)}, peers={deal.buyer.aid: "deny"})
    assert [(await deal.sam.task(task.id)).state for task in (paid, quoted)] == [
        "queued",
        "rejected",
    ]
    assert (await deal.quote()).reason == "denied"
    await deal.seller.publish(skills={"work": Terms(allow_only=True)})
    assert (
        (await deal.quote()).reason
        == (await deal.quote(skill="other")).reason
        == "capability_not_served"
    )


async def test_only_the_hubs_admin_grants_and_only_whole_credits_once(deal, hub):
    with refused("permission_denied"):
        await grant(deal.sam, "buyer", 1)
    with refused("node_not_found"):
        await funds(hub.admin, deal.buyer.aid)
    for amount in (0, -1, 1.5, "1", True, 2**63):
        with refused("invalid_input"):
            body = {"node": "seller", "amount": amount, "reference": "r"}
            await hub.admin.connection.request("POST", "/v1/ledger/grants", body)
    with refused("invalid_amount"):
        await grant(hub.admin, "seller", limits.CREDITS - 9)
    for _ in range(2):
        await hub.admin.grant(Grant(node="seller", amount=limits.CREDITS - 10, reference="r"))
    assert await funds(hub.admin, "seller") == (limits.CREDITS - 10, 0)
    with refused("wrong_state", "would be lost"):
        await hub.admin.delete_node("seller")


async def test_the_books_sum_to_zero_and_cannot_be_rewritten(deal, database):
    await deal.paid()
    assert database.select("SELECT sum(amount) FROM entries GROUP BY transfer_seq") == [(0,), (0,)]
    for change in (
        "UPDATE entries SET amount = 1",
        "DELETE FROM entries",
        "UPDATE transfers SET kind = 'grant'",
        "DELETE FROM transfers",
    ):
        with pytest.raises(database.Refusal, match="append-only"):
            database.execute(change)


async def test_an_agent_calls_a_skill_with_its_hub_tool(deal, hub):
    await send(deal.sam, "buyer")
    run = await PlayedRun.start(hub, deal.buyer)
    to = {"alias": deal.seller.aid, "skill": "work", "args": {"n": 1}}
    assert (await run.tool("send_task", **to, task="both"))["error"] == "invalid input"
    quoted = await deal.sam.task((await run.tool("send_task", **to))["task_id"])
    assert (quoted.skill, quoted.pay_state) == ("work", "required")


async def test_credit_waits_for_a_removed_members_node_to_come_back(hub):
    mia = await hub.user("mia", "member")
    node = await hub.node("hers", mia)
    await grant(hub.admin, "hers", 9)
    network = (await hub.admin.whoami()).network_id
    await hub.admin.accounts.remove_member(network, (await mia.whoami()).user_id)
    elsewhere = hub.client(mia.connection.token)  # In her own network.
    await elsewhere.register_node(
        node.identity.registration("hers", (await elsewhere.whoami()).network_id)
    )
    assert await funds(elsewhere, "hers") == (9, 0)
