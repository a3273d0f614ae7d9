"""Hubs that share nothing but a database."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import replace

import pytest

from hub.protocol.accounts.models import Login, NewToken
from hub.protocol.approvals import Decision
from hub.protocol.errors import AnetError
from hub.protocol.nodes.models import Presence
from hub.protocol.payments.ledger import Grant
from hub.protocol.payments.skills import Terms
from hub.protocol.tasks.models import Chunk, TaskFilter
from hub.protocol.tasks.work import Answer, Claim
from hub.services.nodes.presence import OFFLINE_AFTER_SECONDS
from tests.support.hub import PASSWORD, TestHub, refused, send
from tests.support.payments import funds, grant, skill_task
from tests.support.runs import PlayedRun
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def at(hub, node):
    """The same node, as it reaches that hub."""
    return replace(node, link=hub.admin.node_link(node.token))


async def status(hub, alias):
    return (await hub.admin.node(alias)).status


async def becomes(hub, alias, wanted):
    async def is_so():
        return await status(hub, alias) == wanted

    await eventually(is_so)


async def test_a_task_sent_to_one_is_pushed_to_a_node_at_the_other(hub, other):
    node = await other.node("w")
    async with aclosing(node.link.signals()) as signals:
        await anext(signals)
        assert await status(hub, "w") == "idle"
        task = await send(hub.admin, "w", "a\0b\ufdd00")
        waiting = asyncio.create_task(hub.admin.result(task.id, 30))
        assert (await anext(signals)).kind == "inbox"
        assert (await node.complete("done\0")).text == "a\0b\ufdd00"
        assert (await waiting).result == "done\0"
    await becomes(hub, "w", "offline")


async def test_live_output_crosses_whichever_hub_each_piece_reaches(hub, other):
    node = await other.node("w")
    async with aclosing(node.link.signals()) as signals:
        await anext(signals)
        task = await send(hub.admin, "w")
        await node.take()

        async def watch():
            return "".join([chunk.text async for chunk in hub.admin.output(task.id)])

        watching = asyncio.create_task(watch())
        while not (request := (await anext(signals)).request):
            pass
        pieces = [f"{number}" * 20_000 for number in range(10)]
        for number, piece in enumerate(pieces):
            answer = Answer(chunks=[Chunk(text=piece)], done=number == 9)
            assert await at([other, hub][number % 2], node).link.answer(request.id, answer)
        assert await watching == "".join(pieces)
        assert not await node.link.answer(request.id, Answer())


async def test_a_request_for_permission_is_answered_at_the_other_hub(hub, other):
    node = await other.node("w")
    await send(hub.admin, "w")
    question, _ = await (await PlayedRun.start(other, node)).ask("make")
    async with aclosing(node.link.signals()) as signals:
        await anext(signals)
        (waiting,) = await hub.admin.approvals()
        await hub.admin.decide(waiting.id, Decision(allowed=True))
        assert (await anext(signals)).kind == "inbox"
    assert (await node.link.ask(question)).allowed


async def test_a_revoked_token_is_dead_everywhere_once_that_returns(hub, other):
    token_id, secret = await hub.admin.accounts.create_token(NewToken(name="script"))
    async with aclosing(other.client(secret).events()) as events:
        await anext(events)
        await hub.admin.accounts.revoke_token(token_id)
        with refused("unauthorized"):
            await other.client(secret).whoami()
        assert [event async for event in events if event.kind == "task"] == []


async def test_a_disabled_account_is_shut_out_everywhere_once_that_returns(hub, other):
    sam = other.client((await hub.user("sam")).connection.token)
    async with aclosing(sam.events()) as events:
        await anext(events)
        await hub.admin.accounts.disable("sam")
        with refused("account_disabled"):
            await sam.whoami()
        assert [event async for event in events if event.kind == "task"] == []
    await hub.admin.accounts.enable("sam")
    await sam.whoami()


async def test_sign_ins_add_up_across_hubs(hub, other):
    await hub.user("sam")
    reasons = []
    for number in range(11):
        through = [hub, other][number % 2]
        login = Login(username="sam", password="wrong" if number < 5 else PASSWORD)
        with pytest.raises(AnetError) as caught:
            await through.client("").accounts.login(login)
        reasons.append(caught.value.reason)
        await through.services.authenticator.changed(None)  # Returns after all earlier notices.
    assert reasons == ["bad_login"] * 5 + ["login_locked"] * 5 + ["rate_limited"]


async def test_no_event_is_skipped_by_a_reader_who_keeps_changing_hubs(hub, other):
    hubs = [hub, other]
    for number in range(8):
        await hub.node(f"w{number}")
    async with aclosing(hub.admin.events()) as events:
        last = (await anext(events)).id
    sending = asyncio.gather(*(send(hubs[n % 2].admin, f"w{n % 8}") for n in range(120)))
    seen = []
    while len(seen) < 120:
        hubs.reverse()
        async with aclosing(hubs[0].admin.events(last)) as events:
            async for event in events:
                last = event.id
                if event.task:
                    seen.append(event.task.id)
                    if len(seen) % 10 == 0:
                        break
    assert sorted(seen) == sorted(task.id for task in await sending)


async def test_a_message_id_makes_one_task_and_a_claim_has_one_winner(hub, other):
    node = await hub.node("w")
    sent = await asyncio.gather(
        *(send(each.admin, "w", message_id="m") for each in [hub, other] * 5)
    )
    assert len({task.id for task in sent}) == 1
    (work,) = (await node.link.inbox(5)).assignments
    claims = [
        at(each, node).link.start(Claim(attempt=work.attempt, key=f"key-{number}"))
        for number, each in enumerate([hub, other] * 5)
    ]
    assert (await asyncio.gather(*claims, return_exceptions=True)).count(None) == 1
    assert (await hub.admin.node("w")).running == 1


async def test_two_hubs_cannot_spend_the_same_credit(hub, other):
    sam = await hub.user("sam")
    buyer, seller = await hub.node("buyer", sam), await hub.node("seller")
    await seller.publish(skills={"work": Terms(price=3)})
    await grant(hub.admin, buyer.aid, 7)
    again = Grant(node="seller", amount=5, reference="once")
    await asyncio.gather(*(each.admin.grant(again) for each in [hub, other] * 3))

    async def buy(through, number):
        task = await through.client(buyer.token).send(skill_task(seller.aid, n=number))
        terms = {"type": "anet.authorization/1", "payer": buyer.aid, "payee": seller.aid}
        terms |= {"amount": "3", "network": task.ledger, "task_id": task.id, "attempt": 1}
        signed = buyer.identity.signer().jws(terms | {"nonce": "n", "at": int(time.time())})
        await at(through, buyer).link.pay(task.id, signed)

    buying = (buy(each, number) for number, each in enumerate([hub, other] * 2))
    assert (await asyncio.gather(*buying, return_exceptions=True)).count(None) == 2
    assert (await funds(sam, "buyer"), await funds(other.admin, "seller")) == ((1, 6), (5, 0))


async def test_a_node_stays_online_when_it_moves_or_beats_elsewhere(hub, other):
    node = await hub.node("w")
    async with aclosing(at(other, node).link.signals()) as moved:
        async with aclosing(node.link.signals()) as first:
            await anext(first)
            await anext(moved)
        await eventually(lambda: not hub.services.presences.online)
        await node.link.report(Presence(status="idle"))
        for each in (hub, other):
            each.clock.seconds += OFFLINE_AFTER_SECONDS + 1
            await each.services.presences.drop_silent()
        assert await status(hub, "w") == "idle"
        other.clock.seconds += OFFLINE_AFTER_SECONDS + 1
        await other.services.presences.drop_silent()
        await becomes(hub, "w", "offline")


async def test_when_the_leading_hub_ends_the_other_sweeps_up(place):
    async with TestHub.open(place) as first:
        await (await first.node("w")).link.report(Presence(status="idle"))
        second_opens = TestHub.open(place)
        second = await second_opens.__aenter__()
        assert await status(second, "w") == "idle"
    try:
        task = await send(second.admin, "w", ttl=0.01)
        assert (await second.admin.wait(task.id, 30)).state == "expired"
        await becomes(second, "w", "offline")
    finally:
        await second_opens.__aexit__(None, None, None)


async def test_two_trees_that_wait_for_each_other_at_different_hubs_are_noticed(hub, other):
    runs = {}
    for alias, through in (("a", hub), ("b", other)):
        node = await through.node(alias)
        await send(hub.admin, alias)
        runs[alias] = await PlayedRun.start(through, node)
    first = await send(runs["a"].client, "b")
    waiting = asyncio.create_task(runs["a"].client.wait(first.id, 30))
    second = await send(runs["b"].client, "a")

    async def is_refused():
        try:
            await runs["b"].client.wait(second.id, 0)
        except AnetError as error:
            return error.reason == "would_deadlock"

    await eventually(is_refused)
    await hub.admin.cancel(first.id)
    await asyncio.wait([waiting])


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_while_the_database_is_down_sends_are_refused_as_retryable(hub, postgres, mode):
    await hub.node("w")
    kept = await send(hub.admin, "w")
    await asyncio.to_thread(postgres.stop, mode)
    try:
        with refused("storage_failed", "try again") as caught:
            await send(hub.admin, "w")
        assert caught.value.transient and "sesame" not in caught.value.message
        health = await hub.http.get("/health")
        assert (health.status_code, health.json()["database"]) == (503, "unreachable")
    finally:
        await asyncio.to_thread(postgres.start)

    async def is_healthy():
        return (await hub.http.get("/health")).is_success

    await eventually(is_healthy)
    async with aclosing(hub.admin.events()) as events:
        await anext(events)
        later = await send(hub.admin, "w")
        assert (await anext(events)).task.id == later.id
    assert [task.id for task in (await hub.admin.tasks(TaskFilter())).tasks] == [later.id, kept.id]
