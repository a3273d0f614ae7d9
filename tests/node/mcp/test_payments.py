"""Buying a skill of Bob's through `anet mcp`."""

import json
import re

import pytest

from tests.support.payments import allow, funds, grant, offer
from tests.support.waiting import eventually


@pytest.fixture
async def shop(client, bob, desk, me):
    await offer(bob, "desk", command=["cat"], price=3)
    await grant(client.hub, "me", 10)
    return desk


async def test_skills_are_found_called_and_paid_for_unasked(mine, shop, client, bob):
    assert (await mine("list_agents", skill="work"))["agents"][0]["charge"] == "paid"
    await offer(bob, "desk", "echo", command=["cat"], max_args_bytes=99_000)
    card = await mine("get_agent_card", aid=shop)
    prices = {price["skillId"]: price["amount"] for price in card["prices"]}
    assert (card["charge"], prices) == ("partial", {"chat": "0", "work": "3", "echo": "0"})

    await allow(client, "me", [shop], auto_max=3, daily_max=3)
    task = await mine("send_message", to=shop, skill="work", args={"é": [1]})
    [artifact], facts = task["artifacts"], task["metadata"]
    assert (artifact["artifactId"], artifact["parts"][0]["data"]) == ("anet.result", {"é": [1]})
    assert task["history"][0]["parts"][0]["data"] == {"skill": "work", "args": {"é": [1]}}
    assert (facts["anet.skill"], facts["anet.effect_status"]) == ("work", "OK")
    assert facts["anet.receipt_verified"] == "verified"
    assert facts["x402.payment.status"] == "payment-completed"
    assert task["status"]["message"]["metadata"]["x402.payment.receipts"][0]["amount"] == "3"
    account = await mine("get_balance")
    assert (account["balance"], account["held"], account["asset"]) == (7, 0, "credit")
    assert account["entries"][0]["task_id"] == task["id"]

    large = await mine("send_message", to=shop, skill="echo", args={"a": "x" * 30_000})
    assert "--full" in large["artifacts"][0]["parts"][0]["text"]
    absent = (await mine("send_message", to=shop, skill="other"))["metadata"]
    assert absent["anet.reason"] == "capability_not_served"
    assert absent["anet.effect_status"] == "UNAVAILABLE"


async def test_a_refusal_signs_nothing_and_no_tool_reveals_a_limit(mine, shop, client, bob):
    await offer(bob, "desk", command=["cat"], price=900_000)
    limits = {"auto_max": 710_001, "explicit_max": 710_002, "daily_max": 710_003}
    await allow(client, "me", agent_max=710_004, agent_daily_max=710_005, **limits)
    task = await mine("send_message", to=shop, skill="work")
    assert task["metadata"]["anet.effect_status"] == "PAYMENT_REQUIRED"
    one, said = {"task_id": task["id"]}, [task]
    for refusal, raised in [
        ("over_single_limit", "agent_max"),
        ("over_agent_daily_limit", "agent_daily_max"),
        ("over_daily_limit", "daily_max"),
        ("payee_not_allowed", "explicit_max"),
    ]:
        said.append(decision := await mine("submit_payment", **one))
        assert (decision["spend_refusal"], decision["pay_state"]) == (refusal, "required")
        assert decision["anet.reason"] == "needs_operator_approval"
        await allow(client, "me", **{raised: 9_710_006})
    said += [await mine(tool, **one) for tool in ("get_task", "wait_task", "reject_payment")]
    for tool in ("get_balance", "node_status", "list_tasks", "inbound_pending", "audit"):
        said.append(await mine(tool))
    assert "payment." not in json.dumps([r["event_type"] for r in said[-1]["records"]])
    assert not re.search(r'\b(9,?)?710,?00\d\b|"limits?"', json.dumps(said))
    assert "_max" not in json.dumps(said[:-1])  # The chain names the settings that were changed.
    assert await funds(client.hub, "me") == (10, 0)


async def test_a_quote_is_paid_once_or_declined(mine, his, shop, client, bob):
    await allow(client, "me", [shop], agent_max=99, agent_daily_max=99, daily_max=99)
    task = await mine("send_message", to=shop, skill="work")
    one, [option] = {"task_id": task["id"]}, task["metadata"]["x402.payment.required"]["accepts"]
    cheaper = option | {"amount": "1"}
    assert "[option_not_offered]" in await mine.refusal("submit_payment", **one, accept=cheaper)
    for tool in ("submit_payment", "reject_payment"):
        assert "[no_pending_quote]" in await his.refusal(tool, **one)
    paid = await mine("submit_payment", **one, accept=option)
    assert (await mine("wait_task", **one))["status"]["state"] == "TASK_STATE_COMPLETED"
    again = await mine("submit_payment", **one)
    assert (paid["reused"], again["reused"], again["pay_state"]) == (False, True, "released")
    assert "[no_pending_quote]" in await mine.refusal("reject_payment", **one)

    await offer(bob, "desk", command=["cat"], price=8)
    one = {"task_id": (await mine("send_message", to=shop, skill="work"))["id"]}
    assert (await mine("submit_payment", **one))["x402.payment.error"] == "INSUFFICIENT_FUNDS"
    declined = await mine("reject_payment", **one)
    assert declined["x402.payment.status"] == "payment-rejected"
    assert await mine("reject_payment", **one) == declined
    assert (await his("get_task", **one))["status"]["state"] == "TASK_STATE_CANCELED"
    assert await funds(client.hub, "me") == (7, 0)


async def test_a_cancel_after_payment_is_only_a_request(mine, shop, client, bob, tmp_path):
    started = tmp_path / "started"
    await offer(bob, "desk", command=["sh", "-c", f"touch {started}; exec sleep 60"], price=3)
    await allow(client, "me", [shop], auto_max=3, daily_max=3)
    sent = await mine("send_message", to=shop, skill="work", return_immediately=True)
    await eventually(started.exists)
    task = await mine("cancel_task", task_id=sent["id"])
    assert task["status"]["state"] == "TASK_STATE_WORKING"
    assert task["metadata"]["anet.cancel_requested"] is True
    assert await funds(client.hub, "me") == (7, 3)
