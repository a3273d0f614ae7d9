"""Skills and their prices, as a2a-sdk's client meets them."""

import pytest
from a2a import types
from a2a.helpers import new_data_part
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import MessageToDict

from hub.protocol.identity.cards import signed_prices
from tests.hub.a2a.outsider import facts, state
from tests.support.agents import ended
from tests.support.payments import allow, funds, grant, offer


def call(skill, **args):
    return new_data_part({"skill": skill, "args": args})


def data(artifact):
    assert artifact.artifact_id == "anet.result"
    return MessageToDict(artifact.parts[0].data)


@pytest.fixture
async def shop(client):
    node = await client.create_node(alias="shop", runtime="manual")
    await client.create_node(alias="buyer", runtime="manual")
    await offer(client, "shop", "free", command=["cat"])
    await offer(client, "shop", command=["cat"], price=3)
    await grant(client.hub, "buyer", 10)
    return node.aid


async def test_a_data_part_calls_a_skill_of_the_card(client, shop, visit):
    door = await visit(client.hub, "shop")
    assert [skill.id for skill in door.card.skills] == ["chat", "free", "work"]
    assert signed_prices(MessageToDict(door.card)) == {"free": 0, "work": 3}
    task = await door.send(call("free", n=1, é=[None]))
    assert data(task.artifacts[0]) == {"n": 1, "é": [None]}
    assert (facts(task)["anet.skill"], facts(task)["anet.effect_status"]) == ("free", "OK")
    [listed] = (await door.list(history_length=1)).tasks
    assert listed.history == task.history and not listed.artifacts
    assert "anet.receipt_verified" not in facts(listed)
    assert facts(await door.send(call("other")))["anet.reason"] == "capability_not_served"
    for parts in (["Also this.", call("free")], [new_data_part({"skill": "free", "args": 1})]):
        with pytest.raises(InvalidParamsError):
            await door.send(*parts)


async def test_a_result_that_protobuf_would_change_comes_as_text(client, shop, visit):
    door = await visit(client.hub, "shop")
    for exact in ('{"id":9007199254740993}', '{"n":1e999}', '{"a":' * 40 + "1" + "}" * 40):
        await offer(client, "shop", "free", command=["printf", exact])
        assert (await door.send(call("free"))).artifacts[0].parts[0].text == exact
    await offer(client, "shop", "free", command=["printf", '{"a":' * 24 + "1" + "}" * 24])
    assert "a" in data((await door.send(call("free"))).artifacts[0])


async def test_a_person_gets_the_quote_and_pays_or_declines(client, shop, visit):
    door = await visit(client.hub, "shop")
    first, second = [await door.send(call("work", n=n)) for n in (1, 2)]
    assert state(first) == "INPUT_REQUIRED"
    assert facts(first.status.message)["x402.payment.required"]["accepts"][0]["amount"] == "3"
    with pytest.raises(InvalidParamsError, match="takes no payment") as caught:
        await door.send(
            "x", task_id=first.id, metadata={"x402.payment.status": "payment-submitted"}
        )
    assert caught.value.data == {"anet.reason": "client_payload_unsupported"}
    no = {"x402.payment.status": "payment-rejected"}
    declined = await door.send("No.", task_id=second.id, metadata=no)
    assert state(declined) == "CANCELED" and no.items() <= facts(declined).items()

    await allow(client, "buyer", explicit_max=3, daily_max=3)
    quoted = await client.hub.wait(first.id, 0)
    await client.daemon.market.pay("buyer", quoted)
    await ended(client, quoted)
    assert facts(await door.get(first.id))["x402.payment.status"] == "payment-completed"


async def test_a_node_is_not_shown_a_quote_that_it_pays_by_itself(client, shop, visit, daemon):
    await allow(client, "buyer", [shop], auto_max=3, daily_max=6)
    door = await visit(client.hub, "shop", daemon.fleet.find("buyer").credentials.token)
    assert state(await door.send(call("work"))) == "COMPLETED"
    events = [event async for event in door.stream(call("work", n=2))]
    assert events[0].task.status.state != types.TaskState.TASK_STATE_INPUT_REQUIRED
    artifacts = [*events[0].task.artifacts, *(e.artifact_update.artifact for e in events[-2:-1])]
    assert data(artifacts[0]) == {"n": 2}
    assert facts(await door.send(call("work")))["anet.reason"] == "needs_operator_approval"
    assert await funds(client.hub, "buyer") == (4, 0)
