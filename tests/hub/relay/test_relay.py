"""The relay alone, with bare sockets in the places of nodes and clients."""

import re

import pytest

from hub.protocol.agent_url import encryption, frames
from hub.relay.options import RelayOptions
from hub.relay.relay import Relay
from tests.support.gateway import Raw
from tests.support.waiting import eventually

KEY = bytes(range(32))
KEY_ID = encryption.key_id_of(KEY)


@pytest.fixture
async def relay():
    async with Relay.open(RelayOptions(domain="example.test", port=0)) as relay:
        yield relay


@pytest.fixture
async def greet(relay):
    opened = []

    async def connect(first):
        opened.append(raw := await Raw.dial(relay.address.port))
        raw.welcome = await raw.say(first)
        return raw

    yield connect
    for raw in opened:
        raw.close()


async def prove(raw, key, domain="example.test"):
    _, proof = encryption.answer(encryption.registration(domain), key, raw.welcome["noise"])
    return (await raw.say({"type": "proof", "noise": proof}))["type"]


@pytest.fixture
async def node(greet):
    return await greet({"type": "register", "id": "box", "token": None})


@pytest.fixture
def join(greet, node):
    return lambda: greet({"type": "connect", "target": "box"})


def chunk(text):
    return {"jsonrpc": "2.0", "method": "chunk", "params": {"text": text}}


async def test_an_id_belongs_to_its_key(greet):
    register = {"type": "register", "id": KEY_ID}
    assert await prove(await greet(register), bytes(32)) == "error"
    assert await prove(await greet(register | {"id": KEY_ID.upper()}), bytes(32)) == "error"
    assert await prove(await greet(register), KEY, "another.test") == "error"
    first = await greet(register)
    assert await prove(first, KEY) == "registered"
    assert await prove(await greet(register), bytes(32)) == "error"
    assert await first.say({"type": "ping"}) == {"type": "pong"}
    assert await prove(await greet(register), KEY) == "registered"
    assert await first.read() is None


async def test_an_aginx_node_registers_and_is_not_evicted(greet, node, relay):
    assert node.welcome["url"] == f"agent+tcp://box.relay.example.test:{relay.address.port}"
    assert (await greet({"type": "register", "id": "BOX"})).welcome["type"] == "error"
    assert re.fullmatch("[a-z0-9]{8}", (await greet({"type": "register"})).welcome["id"])


async def test_a_tagged_line_goes_to_its_client_alone(node, join):
    ada, bob = await join(), await join()
    assert ada.welcome["target"] == "box"
    ada.ask("ping")
    asked = await node.read()
    assert (asked["client_id"], asked["data"]["method"]) == (ada.welcome["client_id"], "ping")
    node.send(chunk("for nobody"))
    node.send(b"{broken\n")
    node.send({"id": 1, "result": {}, "clientId": asked["client_id"]})
    assert await ada.read() == {"id": 1, "result": {}}
    assert await bob.say({"type": "ping"}) == {"type": "pong"}
    ada.close()
    assert await node.read() == {"type": "disconnected", "client_id": asked["client_id"]}
    node.close()
    assert [frame["type"] for frame in await bob.rest()] == ["error"]


@pytest.mark.parametrize("first_leaves", [False, True])
async def test_untagged_lines_reach_only_who_asked(node, join, first_leaves):
    ada, bob = await join(), await join()
    ada.ask("prompt", message="ada's")
    assert (await node.read())["data"]["params"]["message"] == "ada's"
    bob.ask("prompt", message="bob's")
    node.send({"id": 1, "error": {"code": -32601}, "clientId": ada.welcome["client_id"]})
    await ada.read()  # An answer to something else, under the prompt's id, ends nothing.
    if first_leaves:
        ada.close()
    assert await node.say({"type": "ping"}) == {"type": "pong"}
    node.send(chunk("for ada"))
    node.send({"result": {"stopReason": "endTurn"}})
    while (asked := await node.read())["type"] == "disconnected":
        pass
    node.send(chunk("for bob"))
    node.send({"id": asked["data"]["id"], "result": {}, "clientId": asked["client_id"]})
    assert ((await bob.answer())["id"], bob.streamed) == (1, "for bob")
    if not first_leaves:
        assert "result" in await ada.answer() and ada.streamed == "for ada"


@pytest.mark.parametrize(
    "first",
    [b"{broken\n", b"x" * 70_000, {"type": "data"}, {"type": "connect", "target": []}]
    + [{"type": "register", "id": wrong} for wrong in ("a.b", 5)],
    ids=range(6),
)
async def test_a_bad_first_line_is_refused(greet, first):
    raw = await greet(first)
    assert (raw.welcome["type"], await raw.read()) == ("error", None)


async def test_the_silent_and_the_endless_are_cut(greet, join, monkeypatch):
    endless = await join()
    assert "1 MiB" in (await endless.say(b"x" * (frames.REQUEST_BYTES + 1)))["message"]
    monkeypatch.setattr(frames, "SILENCE_SECONDS", 0.05)
    assert "nothing was said" in (await (await join()).read())["message"]
    monkeypatch.setattr(frames, "HEARTBEAT_SECONDS", 0.02)
    assert "pings" in (await (await greet({"type": "register"})).read())["message"]


@pytest.mark.parametrize("limit", [("STALL_SECONDS", 0.1), ("RELAYED_BYTES", 2 * 2**20)])
async def test_a_client_that_never_reads_is_cut(node, join, relay, monkeypatch, limit):
    monkeypatch.setattr(frames, *limit)
    deaf = await join()
    deaf.writer.transport.pause_reading()
    for _ in range(24):
        node.send(chunk("x" * 2**20) | {"clientId": deaf.welcome["client_id"]})
    assert (await node.read())["type"] == "disconnected"
    node.close()
    await eventually(lambda: relay.gateways == 0)
