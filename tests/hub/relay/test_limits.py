"""What strangers can take of a relay."""

import asyncio
import contextlib

import pytest

from hub.relay.options import RelayOptions
from hub.relay.relay import Relay
from tests.support.gateway import Raw
from tests.support.waiting import eventually


@contextlib.asynccontextmanager
async def greeting():
    """Yields a function that opens a connection, and says its first line."""
    opened = []
    async with Relay.open(RelayOptions(port=0)) as relay:

        async def greet(**first):
            opened.append(raw := await Raw.dial(relay.address.port))
            raw.welcome = first and await raw.say(first)
            return raw

        greet.relay = relay
        yield greet
        for raw in opened:
            raw.close()


async def test_the_silent_have_little_time(monkeypatch):
    monkeypatch.setattr("hub.client.sockets.slots.SIGN_IN_SECONDS", 0.05)
    async with greeting() as greet:
        assert "did not sign in" in (await (await greet()).rest())[0]["message"]


async def test_the_silent_make_room_for_newcomers(monkeypatch):
    monkeypatch.setattr("hub.client.sockets.slots.LOBBY_SLOTS", 3)
    async with greeting() as greet:
        node = await greet(type="register", id="box")
        silent = [await greet() for _ in range(6)]
        assert (await greet(type="connect", target="box")).welcome["type"] == "connected"
        assert "too many" in (await silent[0].rest())[0]["message"]
        assert await node.say({"type": "ping"}) == {"type": "pong"}


async def test_a_client_that_an_aginx_node_has_let_in_stays(monkeypatch):
    monkeypatch.setattr("hub.relay.link.WAITING_CLIENTS", 2)
    async with greeting() as greet:
        node = await greet(type="register", id="box")
        clients = [await greet(type="connect", target="box") for _ in range(2)]
        for raw, known in zip(clients, (True, False), strict=True):
            node.send({"result": {"authenticated": known}, "clientId": raw.welcome["client_id"]})
            await raw.read()
        for _ in range(4):
            await greet(type="connect", target="box")
        assert await clients[0].say({"type": "ping"}) == {"type": "pong"}
        assert "too many" in (await clients[1].rest())[0]["message"]


async def test_registrations_have_a_limit_and_the_earlier_ones_stay(monkeypatch):
    monkeypatch.setattr("hub.relay.relay.CONNECTIONS", 2)
    async with greeting() as greet:
        nodes = [await greet(type="register") for _ in range(3)]
        assert [node.welcome["type"] for node in nodes] == ["registered", "registered", "error"]
        assert await nodes[0].say({"type": "ping"}) == {"type": "pong"}
        nodes[0].close()
        await eventually(lambda: greet.relay.gateways == 1)
        assert (await greet(type="register")).welcome["type"] == "registered"


@pytest.mark.parametrize(("kind", "count", "size"), [("register", 3, 2**21), ("connect", 8, 2**19)])
async def test_unfinished_lines_share_one_budget(monkeypatch, kind, count, size):
    monkeypatch.setattr("hub.relay.relay.HELD_BYTES", 3 * 2**20)
    async with greeting() as greet:
        node = await greet(type="register", id="box")
        hoarders = [await greet(type=kind, target="box") for _ in range(count)]
        for raw in hoarders:
            raw.send(b"x" * size)
        endings = [asyncio.create_task(raw.rest()) for raw in hoarders]
        done, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        assert all("too much data" in frame["message"] for frame in done.pop().result())
        for ending in endings:
            ending.cancel()
        node.send({"type": "ping"})
        while (await node.read())["type"] != "pong":
            pass
