import csv

import pytest

from anet_tui.tui.panes.payments.ledger import LedgerView
from hub.protocol.accounts.models import NewNetwork
from hub.protocol.nodes.directory import Listing
from hub.protocol.payments.ledger import Grant
from tests.support.agents import ended
from tests.support.payments import allow, funds, grant, offer, skill_task

READ = "that is all of it"


@pytest.fixture
async def seller(client):
    await client.create_node(alias="buyer", runtime="manual")
    node = await client.create_node(alias="seller", runtime="manual")
    await offer(client, "seller", command=["cat"], price=3)
    return node.aid


@pytest.fixture
def buy(client, seller):
    async def buy():
        return await ended(client, await client.daemon.send("buyer", skill_task("seller")))

    return buy


async def test_from_no_credit_and_no_limits_to_a_receipt(control_room, client, seller, buy):
    task = await buy()
    async with control_room() as me:
        await me.see("1 WAITING FOR YOU")
        await me.press("w")
        await me.see("? quote", "3 credits for work", seller, "✓ verified", READ)
        await me.press("a")
        await me.see("✗ explicit_max is in the way", "✗ daily_max is", "too little credit")
        await me.press("down", "enter")
        await me.see("Limits of buyer")
        await me.press("3", "tab", "9", "enter")
        await me.see("too little credit", without=["in the way"])
        await me.press("down", "enter")
        await me.see("Grant credit", "Amount", "To")
        await me.press(*"10", "enter")
        await me.see("Pay 3 credits", seller, "✓ verified", "which has 10")
        assert me.selected.startswith("Cancel")
        await me.press("enter")
        await me.see(READ, without=["Pay this quote?"])
        assert await funds(client.hub, "buyer") == (10, 0)

        await me.press("a")
        await me.see("Pay 3 credits")
        await me.press("down", "enter")
        await me.see("Nothing waits for you.")
        await me.press("7")
        await me.see("3 of 9", "███░░░░░░░ 3 today", "Spent in 14 days: 3", "10 cr")
        await me.press("tab")
        await me.see("release", task.id, "✓ verified")
        await me.press("enter")
        await me.see("Skill     work", "3 credits · ✓ released", "✓ OK", "✓ verified")
    assert [await funds(client.hub, node) for node in ("buyer", "seller")] == [(7, 0), (3, 0)]


@pytest.mark.slow
async def test_your_own_call_is_paid_from_a_node_you_choose_or_rejected(
    control_room, client, seller, echo
):
    await grant(client.hub, "parrot", 5)
    await allow(client, "parrot", explicit_max=3, daily_max=3)
    paid, declined = [await client.hub.send(skill_task("seller")) for _ in range(2)]
    async with control_room() as me:
        await me.see("2 WAITING FOR YOU")
        await me.press("w")
        await me.see("You called a skill", READ)
        await me.press("a", *"parrot", "enter")
        await me.see("Pay 3 credits")
        await allow(client, "parrot", daily_max=2)  # After the dialog has looked.
        await me.press("down", "enter")
        await me.see("Nothing was paid", "daily_max")
        await allow(client, "parrot", daily_max=3)
        await me.press("a", *"parrot", "enter")
        await me.see("Pay 3 credits")
        await me.press("down", "enter")
        await me.see("1 WAITING FOR YOU", READ)
        await me.press("d", "down", "enter")
        await me.see("Nothing waits for you.")
    assert (await ended(client, paid)).pay_state == "released"
    assert (await client.hub.task(declined.id)).pay_state == "rejected"
    assert await funds(client.hub, "parrot") == (2, 0)


@pytest.mark.slow
async def test_limits_and_payees_set_here_let_a_node_pay_by_itself(
    control_room, client, seller, buy, gated_command, release
):
    await offer(client, "seller", "slow", command=gated_command, price=3)
    async with control_room(pane="7") as me:
        await me.see("It has no credit. n grants some.", "no real money moves")
        await grant(client.hub, "buyer", 1_200)
        await me.see("1,200 cr", without=["It has no credit"])
        await me.press("l", *"2.5", "enter")
        await me.see("✗ auto_max is a whole number")
        await me.press(*["backspace"] * 3, "3", "shift+tab", "6", "enter")
        await me.see("0 of 6")
        await me.press("shift+tab")
        await me.see("every quote waits for you")
        await me.press("n", "tab", *"seller", "enter")
        await me.see("seller is a payee now", "buyer  seller")

        await me.press("tab")
        task = await client.daemon.send("buyer", skill_task("seller", "slow"))
        await me.see("1,197    3 ", "3 of 6", without=["WAITING"])
        release()  # Its output is no JSON, so the call fails.
        await me.see("1,200    0 ")
        assert (await ended(client, task)).pay_state == "returned"

        await me.press("shift+tab", "d", "down", "enter")
        await me.see("every quote waits for you")
    assert (await client.daemon.market.spending("buyer")).policy.payees == []


async def test_the_export_is_whole_holds_no_formula_and_replaces_nothing(
    control_room, client, seller, tmp_path, monkeypatch
):
    monkeypatch.setattr("hub.protocol.limits.PAGE_ROWS", 2)
    monkeypatch.setattr(LedgerView, "PAGE_ROWS", 3)
    monkeypatch.chdir(tmp_path)
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\uff1d1"]
    for number, reference in enumerate([*formulas, 'a,"b"\n翻']):
        node = "seller" if number % 3 else "buyer"
        await client.hub.grant(Grant(node=node, amount=number + 1, reference=reference))
    (tmp_path / "a").write_text("mine")
    async with control_room() as me:
        await me.press("7", "tab")
        await me.see("the newest 3", "+6", without=["+5"])
        await me.press("]")
        await me.see("the newest 6", "+3")
        await me.press("x", "a", "enter")
        await me.see("✗ a exists")
        await me.press(*"b/c", "enter")
        await me.see("✗ ab/c cannot be written")
        await me.press("backspace", "backspace", "enter")
        await me.see("Saved 8 entries")
    assert (tmp_path / "a").read_text() == "mine"
    with (tmp_path / "ab").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))[::-1]
    assert [row["reference"] for row in rows] == [*(f"'{f}" for f in formulas), 'a,"b"\n翻']
    assert [row["change"] for row in rows] == list("12345678")


@pytest.mark.slow
async def test_others_see_neither_your_credit_nor_your_quotes(control_room, client, buy, newcomer):
    await grant(client.hub, "buyer", 10)
    await buy()
    mei = await newcomer("mei", role="admin")
    async with control_room(home=mei.home) as me:
        await me.press("7")
        await me.see("You have no nodes", "no real money moves")
        await me.press("n")
        await me.see("Only the hub's admin can grant")
        await me.press("6")
        await me.see("Nothing waits for you.", without=["10 cr"])


@pytest.mark.slow
async def test_a_sale_to_another_network_shows_on_both_sides(
    control_room, client, seller, newcomer
):
    await client.daemon.change_listing("seller", Listing(published=True))
    bob = await newcomer("bob")
    await bob.use_network(await bob.hub.accounts.create_network(NewNetwork(name="elsewhere")))
    await grant(client.hub, (await bob.create_node(alias="far", runtime="manual")).aid, 5)
    await allow(bob, "far", explicit_max=3, daily_max=3)
    task = await bob.daemon.send("far", skill_task(seller))
    await offer(client, "seller", command=["cat"], price=1)  # Below the quote.
    async with control_room() as me, control_room(home=bob.home) as him:
        await me.press("7", "tab")
        await me.see("No credit has moved yet.", without=["WAITING"])
        await him.press("6")
        await him.see("another network", "✗ mismatch: its signed card asks only 1", READ)
        await him.press("a")
        await him.see("Pay 3 credits", "✗ mismatch")
        await him.press("down", "enter")
        await him.see("2 cr ")
        await me.see("3 cr ", "a node elsewhere", task.id, "✓ verified")
        await me.press("enter")
        await me.see("3 credits · ✓ released")
