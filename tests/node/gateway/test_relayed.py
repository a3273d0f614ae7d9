"""A real gateway and our own client, with an honest relay between them or a dishonest one."""

import asyncio
import base64
import contextlib
import json
from dataclasses import replace

import pytest

from anet_tui.daemon.certificates import own_tls
from anet_tui.settings import ServerConfig
from hub.protocol.agent_url import encryption
from hub.protocol.agent_url.address import AgentAddress
from hub.protocol.tasks.models import TaskFilter
from hub.relay.link import GatewayLink
from hub.relay.options import RelayOptions
from hub.relay.relay import Relay
from node.gateway.client.remote import Remote
from node.gateway.settings import NewClient
from tests.support.agents import GATED, answer, gone, python, runs
from tests.support.gateway import Raw
from tests.support.hub import refused
from tests.support.waiting import eventually

MARKER = "swordfish-" * 3
OPTIONS = RelayOptions(domain="127.0.0.1", port=0)


@pytest.fixture
async def relay(gateway):
    async with Relay.open(OPTIONS) as relay:
        assert (await gateway.start(relay=str(relay.address))).relay_connected
        yield relay


@pytest.fixture
async def address(gateway, relay):
    return AgentAddress.parse((await gateway.status()).address_of("echo"))


@pytest.fixture
def meddle(monkeypatch):
    """Makes the relay pass on, in place of each frame, those that a function returns for it."""
    forward, route = GatewayLink._forward, GatewayLink._route

    def install(inward=lambda frame: [frame], outward=lambda frame: [frame]):
        async def _forward(self, client, frame):
            for each in inward(frame):
                await forward(self, client, each)

        def _route(self, frame):
            for each in outward(dict(frame)):
                route(self, each | {"clientId": frame["clientId"]})

        monkeypatch.setattr(GatewayLink, "_forward", _forward)
        monkeypatch.setattr(GatewayLink, "_route", _route)

    return install


async def ask(address, token, message="hello", secret=None):
    streamed = []
    async with Remote.open(address, address.key_id, secret) as remote:
        await remote.sign_in(token)
        answer = await remote.prompt(message, streamed.append, lambda: None)
    assert "".join(streamed) == answer.response
    return answer.response


async def through(address):
    raw = await Raw.dial(address.port)
    assert (await raw.say({"type": "connect", "target": address.host}))["type"] == "connected"
    return raw


def recorder(seen):
    return lambda frame: seen.append(frame) or [frame]


async def test_a_recording_relay_reads_nothing(address, token, meddle):
    seen, issued = [], await token()
    meddle(recorder(seen), recorder(seen))
    assert MARKER in await ask(address, issued, MARKER)
    sealed = [base64.b64decode(f["params"]["data"]) for f in seen if "data" in f.get("params", {})]
    assert len(sealed) >= 5
    everything = json.dumps(seen).encode() + b"".join(sealed)
    assert not any(word.encode() in everything for word in (MARKER, issued, "prompt"))


@pytest.mark.parametrize("trick", ["its own key", "no encryption", "a garbled reply"])
async def test_a_relay_that_answers_the_handshake_itself_is_refused(address, token, meddle, trick):
    seen = []

    def swap(frame):
        if trick == "no encryption":
            return [{"id": 0, "error": {"code": -32601, "message": "Method not found"}}]
        _, reply = encryption.answer(encryption.CONVERSATION, bytes(32), seen[0]["params"]["noise"])
        return [{"id": 0, "result": {"noise": reply if trick == "its own key" else reply[:40]}}]

    meddle(recorder(seen), swap)
    with refused("unverified", "nothing was sent"):
        await ask(address, await token())
    assert [frame["method"] for frame in seen] == ["e2ee_hello"]


def changed(frame):
    data = bytearray(base64.b64decode(frame["params"]["data"]))
    data[0] ^= 1
    return [frame | {"params": {"data": base64.b64encode(data).decode()}}]


def swapped():
    held = []

    def swap(frame):
        if len(frame["params"]["data"]) > 80_000 and not held:
            held.append(frame)
            return []
        return [frame, *held]

    return swap


@pytest.mark.parametrize("direction", ["inward", "outward"])
@pytest.mark.parametrize("trick", ["changed", "replayed", "reordered", "plain"])
async def test_a_frame_out_of_place_closes_the_connection(
    gateway, address, token, meddle, direction, trick
):
    tamper = {
        "changed": changed,
        "replayed": lambda frame: [frame, frame],
        "reordered": swapped(),
        "plain": lambda frame: [{"id": 1, "method": "ping", "result": {}}],
    }[trick]
    meddle(**{direction: lambda f: tamper(f) if f.get("method") == "e2ee_frame" else [f]})
    with refused("connection_lost" if direction == "outward" else "permission_denied", "changed"):
        await ask(address, await token(), "x" * 200_000)

    async def closed():
        return (await gateway.status()).connections == 0

    await eventually(closed)


async def test_a_plain_client_needs_the_operators_leave(gateway, address, token):
    raw = await through(address)
    raw.ask("initialize", token=await token())
    assert ["--allow-plain" in f["error"]["message"] for f in await raw.rest()] == [True]
    await gateway.start(allow_plain=True)
    raw, bystander = await through(address), await through(address)
    assert (await raw.say(b"{broken\n"))["error"]["code"] == -32700
    await raw.result("initialize", token=await token())
    assert "clientId" not in await raw.call("prompt", agent="echo", message=MARKER)
    assert MARKER in raw.streamed
    assert await bystander.code("ping") == -32600  # And that is the first that it hears.


async def test_no_line_of_a_client_cuts_the_gateway_off_its_relay(address, token):
    """At one of these depths a line parses at the relay, and in its envelope no longer does."""
    async with Remote.open(address, address.key_id, None) as remote:
        await remote.sign_in(await token())
        for depth in range(197, 203):
            raw = await through(address)
            raw.send(b'{"a":%b%b}\n' % (b"[" * depth, b"]" * depth))
            raw.ask("ping")
            assert "--allow-plain" in str(await raw.rest())
        assert [agent.id for agent in await remote.agents()] == ["echo"]


async def test_two_clients_at_once(address, token):
    names = ["ada", "bob"]
    answers = await asyncio.gather(*[ask(address, await token(n), n * 99_999) for n in names])
    assert [[name in text for name in names] for text in answers] == [[True, False], [False, True]]


async def test_a_client_that_does_not_read_holds_up_no_other_and_loses_nothing(
    gateway, relay, address, token, project
):
    (project / "big").write_bytes(bytes(3 * 2**20))
    await gateway.start(allow_plain=True)
    slow = await through(address)
    await slow.result("initialize", token=await token(sys=True))
    slow.writer.transport.pause_reading()
    numbers = [slow.ask("readFile", path="~/echo/big") for _ in range(12)]
    (client,) = relay._links[address.host]._clients.values()
    await eventually(lambda: client.catching_up is not None)
    assert "hello" in await ask(address, await token())
    slow.writer.transport.resume_reading()
    assert [(await slow.read())["id"] for _ in numbers] == numbers


async def test_leaving_or_being_revoked_ends_a_relayed_run(client, gateway, address, project):
    await client.create_node(alias="gated", runtime="command", command=GATED)
    issued = await gateway.authorize(NewClient(name="ada"))
    asking = asyncio.create_task(ask(address.of("gated"), issued.token))
    await eventually(lambda: runs(project))
    asking.cancel()
    await eventually(lambda: gone(runs(project)[0]))
    asking = asyncio.create_task(ask(address.of("gated"), issued.token))
    await eventually(lambda: runs(project)[1:])
    await gateway.revoke(issued.id)
    with refused("permission_denied", "no longer valid"):
        await asking
    await eventually(lambda: gone(runs(project)[1]))


async def test_the_address_outlasts_a_restart_of_the_relay(gateway, token):
    async with Relay.open(OPTIONS) as relay:
        address = AgentAddress.parse((await gateway.start(relay=str(relay.address))).address)
        assert "hello" in await ask(address, await token())
    async with contextlib.aclosing(gateway.changes()) as changes:
        while (await anext(changes)).relay_connected:
            pass
    async with Relay.open(OPTIONS.model_copy(update={"port": address.port})) as relay:
        await eventually(lambda: relay.gateways)
        assert "hello" in await ask(address, await token())


async def test_tls_and_the_shared_secret(gateway, token, home, monkeypatch):
    tls = own_tls(home, ServerConfig(tls=True, port=0))
    secured = {"tls_cert": tls.certificate_file, "tls_key": tls.key_file, "secret": "sesame"}
    async with Relay.open(OPTIONS.model_copy(update=secured)) as relay:
        assert "not trusted" in (await gateway.start(relay=str(relay.address))).problem
        monkeypatch.setenv("SSL_CERT_FILE", str(tls.certificate_file))
        assert "shared secret" in (await gateway.start(relay_secret="wrong")).problem
        status = await gateway.start(relay_secret="sesame")
        assert status.address.startswith("agent://an") and "sesame" not in status.model_dump_json()
        address = AgentAddress.parse(status.address)
        with refused("connection_lost", "shared secret"):
            await ask(address, await token())
        assert "hello" in await ask(address, await token(), secret="sesame")


async def test_a_gateway_proves_its_key_only_to_the_relay_that_it_meant(gateway):
    async with Relay.open(OPTIONS.model_copy(update={"domain": "other.example"})) as relay:
        status = await gateway.start(relay=str(replace(relay.address, domain="127.0.0.1")))
        assert "other.example" in status.problem and not relay.gateways


async def test_a_remote_agent_as_a_node(client, address, token):
    source = "import os; open(os.environ['ANET_FILES_OUT'] + '/a', 'w'); print(input()[::-1])"
    await client.create_node(alias="mirror", runtime="command", command=python(source))
    url = str(address.of("mirror"))
    await client.create_node(
        alias="far", runtime="agent-url", url=url, env={"AGC_TOKEN": await token()}
    )
    first = await answer(client, "far", "abc")
    assert (first.result, [file.name for file in first.result_files]) == ("cba\n", ["a"])
    await answer(client, "far", "def", continues=first.id)
    served = (await client.hub.tasks(TaskFilter(node="mirror"))).tasks
    assert len(served) == 2 and len({task.context_id for task in served}) == 1

    await client.create_node(alias="shut-out", runtime="agent-url", url=url)
    assert "token" in (await answer(client, "shut-out")).detail
    with refused("invalid_input", "no agent's address"):
        await client.create_node(alias="wrong", runtime="agent-url", url="http://127.0.0.1")


async def test_a_remote_conversation_outlasts_a_failed_turn_and_its_own_end(
    client, gateway, address, token
):
    await client.create_node(alias="picky", runtime="command", command=["grep", "good"])
    issued = await token()
    url = str(address.of("picky"))
    await client.create_node(alias="far", runtime="agent-url", url=url, env={"AGC_TOKEN": issued})
    failed = await answer(client, "far", "bad")
    assert (await answer(client, "far", "good", continues=failed.id)).result == "good\n"
    raw = await Raw.dial((await gateway.status()).port)
    await raw.result("initialize", token=issued)
    (session,) = (await raw.result("sessions/list", agent="picky"))["sessions"]
    assert session["turns"] == 2

    await raw.result("deleteConversation", sessionId=session["sessionId"])
    raw.close()
    assert "no longer has" in (await answer(client, "far", "good", continues=failed.id)).detail
    assert (await answer(client, "far", "good", continues=failed.id)).result == "good\n"
