"""Held credit goes to the seller only against a receipt, and is never held for good."""

import pytest

from hub.protocol.identity.cards import make_card
from hub.protocol.identity.receipts import Digest
from hub.protocol.nodes.directory import Listing, NodeProfile
from hub.protocol.nodes.inbound import InboundPolicy
from hub.protocol.payments.skills import Offer, Terms
from hub.protocol.tasks.work import Outcome
from node.identity.key import rotated
from tests.hub.payments.test_ledger import deal  # noqa: F401
from tests.hub.wire import Wire
from tests.support.clock import clock_off_by, sweep
from tests.support.hub import refused

GRACE, DAY = 300, 86_400
HELD, RETURNED, RELEASED = ((7, 3), (0, 0)), ((10, 0), (0, 0)), ((7, 0), (3, 0))


@pytest.fixture
def sale(deal):  # noqa: F811
    return deal


async def sign_timeout(seller, seconds, tells_the_hub=None, **offer):
    offers = {"work": Offer(price=3, timeout=seconds, **offer)}
    card = make_card(seller.identity.signer(), "seller", Listing(), "http://h/a2a/x", "1", offers)
    terms = InboundPolicy(skills={"work": Terms(price=3, timeout=tells_the_hub or seconds)})
    await seller.link.publish(
        NodeProfile(key_log=seller.identity.key_log, card=card, published=True, gatekeeping=terms)
    )


async def look_after(hub, seconds, grace=GRACE):
    """The hub's jobs, `seconds` from now and again after `grace`."""
    with clock_off_by(seconds, believed=True):
        await sweep(hub)
        hub.clock.seconds += grace
        await sweep(hub)


@pytest.mark.parametrize("seller", ["hangs", "never starts", "is paused", "asks"])
async def test_credit_returns_after_the_signed_timeout_and_a_grace(sale, hub, seller):
    await sign_timeout(sale.seller, 100, tells_the_hub=DAY)
    task = await sale.paid()
    await sign_timeout(sale.seller, DAY)  # Too late for this call.
    if seller == "is paused":
        await hub.admin.pause("seller")
    elif seller != "never starts":
        work = await sale.seller.take()
        assert (await sale.sam.cancel(task.id)).state == "running"
    if seller == "asks":
        await sale.seller.link.finish(Outcome(attempt=work.attempt, question="Well?"))
    await look_after(hub, 10)
    await look_after(hub, 101, GRACE - 1)
    assert await sale.books() == HELD
    await look_after(hub, 101, 1)
    ended = await sale.sam.task(task.id)
    assert (ended.state, ended.pay_state) == ("failed", "returned")
    assert "within its time-out" in ended.detail and await sale.books() == RETURNED


async def test_a_call_that_starts_late_has_its_whole_timeout(sale, hub):
    await sign_timeout(sale.seller, 100, allow_only=True)
    await sale.paid()
    with clock_off_by(101, believed=True):
        await sweep(hub)
        work = await sale.seller.take()
    await look_after(hub, 111)
    await look_after(hub, 300, GRACE - 1)
    await sale.seller.link.finish(sale.seller.signed(work, "{}"))
    assert await sale.books() == RELEASED


async def test_a_payment_with_no_timeout_is_held_for_a_day(sale, hub, database):
    await sale.paid()
    await sale.seller.take()
    database.execute("UPDATE tasks SET paid_timeout = NULL")  # As earlier versions stored it.
    await look_after(hub, DAY - 60)
    assert await sale.books() == HELD
    await look_after(hub, DAY + 1)
    assert await sale.books() == RETURNED


@pytest.mark.parametrize(
    "wrong", ["none", "noise", "signer", "task_id", "requester", "requests", "result"]
)
async def test_a_result_whose_receipt_does_not_verify_is_not_paid_for(sale, hub, wrong):
    task = await sale.paid()
    work = await sale.seller.take()
    other = {"task_id": "x", "requester": "x", "requests": [], "result": Digest.of("[]")}
    if wrong in other:
        outcome = sale.seller.signed(work, "{}", **{wrong: other[wrong]})
    elif wrong == "signer":
        outcome = sale.buyer.signed(work, "{}", provider=sale.seller.aid)
    else:
        outcome = Outcome(attempt=work.attempt, result="{}", receipt={"noise": "a.b.c"}.get(wrong))
    for _ in range(2):
        await sale.seller.link.finish(outcome)
    assert await sale.books() == RETURNED
    bought, sold = await sale.sam.task(task.id), await hub.admin.task(task.id)
    assert (bought.state, bought.reason) == ("failed", "unverified")
    assert (bought.result, bought.late_result, sold.late_result) == (None, None, "{}")


@pytest.mark.parametrize("tool", ["send_reply", "report_completion"])
async def test_a_result_through_commhubs_tools_has_no_receipt(sale, hub, tool):
    task = await sale.paid()
    said = {"in_reply_to": task.id, "text": "{}", "task": task.id, "result": "{}"}
    await Wire(hub.http, sale.seller.token).tool(tool, alias="seller", **said)
    assert (await sale.sam.task(task.id)).reason == "unverified"
    assert await sale.books() == RETURNED


async def test_a_result_that_overtakes_a_key_rotation_is_paid_when_reported_again(sale, hub):
    await sale.paid()
    work = await sale.seller.take()
    sale.seller.identity = rotated(sale.seller.identity.key_log, sale.seller.recovery)
    outcome = sale.seller.signed(work, "{}")
    with refused("hub_unreachable", "new key"):
        await sale.seller.link.finish(outcome)
    await sign_timeout(sale.seller, 100)
    await sale.seller.link.finish(outcome)
    assert await sale.books() == RELEASED
