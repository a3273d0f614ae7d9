"""Connections that have not signed in cannot keep out those that do."""

import asyncio

import pytest

from hub.client.sockets.line_socket import LineSocket
from hub.protocol.agent_url.address import AgentAddress
from hub.protocol.tasks.models import TaskFilter
from hub.relay.options import RelayOptions
from hub.relay.relay import Relay
from node.gateway.client.remote import Remote
from tests.support.agents import GATED, release
from tests.support.gateway import Raw
from tests.support.hub import refused
from tests.support.waiting import eventually


async def restart(gateway, **changes):
    """So that patched limits apply."""
    await gateway.stop()
    return await gateway.start(**changes)


@pytest.fixture
async def relayed(gateway):
    """Gives a client's bare socket through a relay."""
    opened = []
    async with Relay.open(RelayOptions(domain="127.0.0.1", port=0)) as relay:
        status = await gateway.start(relay=str(relay.address), allow_plain=True)
        address = AgentAddress.parse(status.address)

        async def connect():
            opened.append(raw := await Raw.dial(address.port))
            welcome = await raw.say({"type": "connect", "target": address.host})
            assert welcome["type"] == "connected", welcome
            return raw

        yield connect
        for raw in opened:
            raw.close()


async def test_silent_sockets_keep_nobody_out(ada, dial, token):
    silent = [await dial() for _ in range(110)]
    newcomer = await dial(await token("bob"))
    for raw in (ada, newcomer):
        assert "hi" in (await raw.result("prompt", agent="echo", message="hi"))["response"]
    assert "too many connections" in (await silent[0].rest())[0]["error"]["message"]


@pytest.mark.parametrize("speaks", [False, True])
async def test_nor_do_they_through_a_relay(relayed, token, speaks):
    ada = await relayed()
    await ada.result("initialize", token=await token())
    for _ in range(110):
        stranger = await relayed()
        if speaks:
            await stranger.result("initialize")
    bob = await relayed()
    await bob.result("initialize", token=await token("bob"))
    for raw in (ada, bob):
        assert "hi" in (await raw.result("prompt", agent="echo", message="hi"))["response"]


@pytest.mark.parametrize("way", ["direct", "relayed"])
async def test_talking_buys_a_stranger_no_time(gateway, dial, relayed, monkeypatch, way):
    monkeypatch.setattr("hub.client.sockets.slots.SIGN_IN_SECONDS", 0.3)
    await restart(gateway)
    stranger = await (dial if way == "direct" else relayed)()

    async def cut():
        stranger.ask("initialize")
        return "result" not in (await stranger.read() or {})

    await eventually(cut)
    await stranger.rest()


async def test_signing_in_stops_the_clock(daemon, gateway, dial, ada):
    await dial()
    sessions = daemon.gateway._server.sessions
    await eventually(lambda: len(sessions) == 2)
    timed = {
        s.context.caller.authenticated: bool(s.context.limits.slot._deadline) for s in sessions
    }
    assert timed == {True: False, False: True}


async def test_a_stranger_gets_short_lines(gateway, dial):
    stranger = await dial()
    stranger.send(b"x" * (128 * 1024 + 1))
    assert "128 KiB" in (await stranger.rest())[0]["error"]["message"]
    address = AgentAddress.parse((await gateway.status()).address_of("echo"))
    async with Remote.open(address, address.key_id, None) as remote:
        await remote.sign_in(None)
        with refused("permission_denied", "needs a token"):
            await remote.prompt("x" * 500_000, len, lambda: None)


async def test_a_long_prompt_may_follow_its_token_at_once(dial, token):
    raw = await dial()
    raw.ask("initialize", token=await token())
    raw.ask("prompt", agent="echo", message="x" * 500_000)
    assert ["result" in await raw.answer() for _ in range(2)] == [True, True]


async def test_one_token_cannot_take_anothers_room(dial, token, monkeypatch):
    monkeypatch.setattr("node.gateway.connection_limits.CONNECTIONS", 1)
    adas = await token()
    first, second = await dial(adas), await dial()
    assert await second.code("initialize", token=adas) == -32000
    await dial(await token("bob"))
    first.close()

    async def let_in():
        return "result" in await second.call("initialize", token=adas)

    await eventually(let_in)


async def test_a_public_gateway_keeps_a_strangers_prompt_and_room_for_tokens(
    client, gateway, dial, token, project, monkeypatch
):
    monkeypatch.setattr("node.gateway.connection_limits.CONNECTIONS", 1)
    monkeypatch.setattr("node.gateway.server.WAITING", 2)
    await client.create_node(alias="gated", runtime="command", command=GATED)
    await restart(gateway, access="public")
    stranger = await dial()
    stranger.ask("prompt", agent="gated", message="x" * 200_000)
    assert (await stranger.read())["params"]["status"] == "held"
    assert await (await dial()).code("prompt", agent="gated", message="x") == -32000
    await asyncio.gather(*(dial() for _ in range(5)))
    await (await dial(await token())).result("prompt", agent="echo", message="hi")
    (held,) = (await client.hub.tasks(TaskFilter(state=["held"]))).tasks
    await client.hub.approve(held.id)
    await eventually(lambda: release(project))
    assert "result" in await stranger.answer()


async def test_a_plain_client_on_another_machine_needs_the_operators_leave(
    gateway, dial, token, monkeypatch
):
    monkeypatch.setattr(LineSocket, "peer", "192.0.2.7")  # Only as the gateway sees it.
    issued = await token()
    refusal = await (await dial()).call("initialize", token=issued)
    assert "--allow-plain" in refusal["error"]["message"]
    address = AgentAddress.parse((await gateway.status()).address)
    async with Remote.open(address, address.key_id, None) as remote:
        await remote.sign_in(issued)
    await gateway.start(allow_plain=True)
    await dial(issued)
