import contextlib
import re
import subprocess
import sys
from datetime import timedelta

import jwt
import pytest

from hub.protocol.identity.cards import signed_address
from hub.protocol.nodes.directory import Listing
from hub.protocol.tasks.models import TaskFilter
from node.gateway import grants
from node.gateway.settings import NewClient
from tests.support.agents import GATED, ended
from tests.support.gateway import Raw
from tests.support.hub import refused
from tests.support.machines import Machine, second_home
from tests.support.waiting import eventually

PROBES = {
    "ping": {},
    "agents/list": {},
    "listSessions": {},
    "listDirectory": {},
    "discoverAgents": {},
}


@pytest.fixture
def later(monkeypatch):
    now = grants.now
    return lambda **span: monkeypatch.setattr(grants, "now", lambda: now() + timedelta(**span))


async def allowed(raw):
    replies = {method: await raw.call(method, **params) for method, params in PROBES.items()}
    assert all(r["error"]["code"] == -32600 for r in replies.values() if "error" in r)
    return [method for method, reply in replies.items() if "result" in reply]


@pytest.mark.parametrize(("access", "count"), [(None, 0), ("protected", 2), ("public", 3)])
async def test_what_each_mode_allows_without_a_token(gateway, dial, access, count):
    if access:
        await gateway.start(access=access)
    raw = await dial()
    welcome = await raw.result("initialize", token="wrong")
    assert (welcome["protocolVersion"], welcome["authenticated"]) == (1, False)
    assert await allowed(raw) == list(PROBES)[:count]
    if access != "public":
        assert await raw.code("prompt", agent="echo", message="x") == -32600


async def test_a_token_reaches_what_it_names(client, dial, token):
    await client.create_node(alias="other", runtime="echo")
    issued = await token(agents=["echo"], methods=["prompt"], days=2)
    claims = jwt.decode(issued, options={"verify_signature": False})
    assert re.fullmatch("client-[0-9a-f]{8}", claims.pop("sub"))
    assert claims.pop("exp") - claims.pop("iat") == 2 * 86_400
    scope = {"agents": ["echo"], "methods": ["prompt"], "sys": False}
    assert re.fullmatch("an[a-z2-7]{26}", claims.pop("key"))
    assert claims == {"name": "ada", "aud": "aginx-auth", **scope}

    raw = await dial(issued)
    assert await allowed(raw) == ["ping", "agents/list"]
    assert [agent["id"] for agent in (await raw.result("listAgents"))["agents"]] == ["echo"]
    assert await raw.code("prompt", agent="other", message="x") == -32601
    assert await allowed(await dial(await token())) == list(PROBES)[:3]
    assert await allowed(await dial(await token(sys=True))) == list(PROBES)

    await client.delete_node("echo")
    await client.create_node(alias="echo", runtime="echo")
    assert await raw.code("prompt", agent="echo", message="x") == -32601


async def test_a_token_is_taken_in_each_spelling_and_only_with_our_signature(dial, token):
    issued = await token()
    claims = jwt.decode(issued, options={"verify_signature": False})
    forged = [jwt.encode(claims, "x" * 32), jwt.encode(claims, None, "none"), "é", 5]
    for key in ("token", "authToken"):
        for given in (issued, *forged):
            welcome = await (await dial()).result("initialize", **{key: given})
            assert welcome["authenticated"] is (given == issued)


async def test_a_token_expires_under_an_open_connection(ada, later):
    later(days=31)
    assert await ada.code("ping") == -32600


async def test_revoking_ends_what_is_connected(client, gateway, dial):
    await client.create_node(alias="gated", runtime="command", command=GATED)
    issued = await gateway.authorize(NewClient(name="ada"))
    raw = await dial(issued.token)
    raw.ask("prompt", agent="gated", message="work")
    await raw.read()
    await gateway.revoke(issued.id)
    assert (await raw.rest())[-1]["error"]["code"] == -32600
    (task,) = (await client.hub.tasks(TaskFilter())).tasks
    assert (await ended(client, task)).state == "canceled"
    assert not (await (await dial()).result("initialize", token=issued.token))["authenticated"]
    with refused("not_found"):
        await gateway.revoke(issued.id)


async def test_one_device_pairs_once(gateway, dial, home):
    code, raw = (await gateway.pair()).code, await dial()
    assert re.fullmatch("[A-Za-z0-9]{6}", code)
    bound = await raw.result("bindDevice", pair_code=code, device_name="phone")
    assert re.fullmatch("token-[0-9a-f]{32}", bound["token"])
    assert bound["token"] not in (home.path / "gateway/access.json").read_text()
    assert await allowed(raw) == await allowed(await dial(bound["token"])) == list(PROBES)
    assert await (await dial()).code("bindDevice", pairCode=code, deviceName="x") == -32600
    with refused("wrong_state", "anet unbind"):
        await gateway.pair()
    await gateway.unbind()
    await raw.rest()
    assert await (await dial()).code("bindDevice", pairCode=code, deviceName="x") == -32600


async def test_a_code_lapses_and_five_failures_lock_pairing(gateway, dial, later):
    raw, code = await dial(), (await gateway.pair()).code
    later(minutes=5)
    assert await raw.code("bindDevice", pairCode=code, deviceName="x") == -32600
    code = (await gateway.pair()).code
    tries = [await raw.call("bindDevice", pairCode=c, deviceName="x") for c in [*"ééééé", code]]
    assert tries[0]["error"] == tries[-1]["error"]
    later(minutes=19)
    with refused("login_locked"):
        await gateway.pair()
    later(minutes=20)
    await raw.result("bindDevice", pairCode=(await gateway.pair()).code, deviceName="x")


async def test_a_viewer_is_told_of_each_change(gateway, dial):
    async with contextlib.aclosing(gateway.changes()) as changes:
        assert (await anext(changes)).pairing is None
        code = (await gateway.pair()).code
        assert (await anext(changes)).pairing.code == code
        waiting = anext(changes)
        raw = await dial()
        assert (await waiting).connections == 1
        await raw.result("bindDevice", pairCode=code, deviceName="phone")
        assert (await anext(changes)).device.name == "phone"


async def test_a_published_card_carries_the_address_while_the_gateway_is_on(client, gateway):
    async def on_card():
        return signed_address((await client.hub.entry("echo")).card)

    assert await on_card() is None
    await client.daemon.change_listing("echo", Listing(published=True))
    assert await on_card() == (await gateway.status()).address_of("echo")
    assert "1 gateway" in await client.daemon.dependents()
    await gateway.stop()
    assert await on_card() is None
    assert "1 gateway" not in await client.daemon.dependents()


async def test_a_change_that_fails_leaves_the_gateway_as_it_was(daemon, gateway, dial):
    before = await gateway.status()
    with refused("port_taken"):
        await gateway.start(port=int(daemon.hub.url.rsplit(":", 1)[1]))
    assert await gateway.status() == before
    await (await dial()).result("initialize")


async def test_it_serves_a_joined_home_and_comes_back_with_the_daemon(daemon, home):
    machine = await Machine(second_home(home)).start()
    try:
        await machine.client.create_node(alias="far", runtime="echo")
        before = await machine.client.daemon.gateway.start(port=0)
        issued = await machine.client.daemon.gateway.authorize(NewClient(name="ada"))
        session = None
        for _ in range(2):
            raw = await Raw.dial(before.port)
            await raw.result("initialize", token=issued.token)
            result = await raw.result("prompt", agent="far", message="hi", sessionId=session)
            session = result["sessionId"]
            assert (await machine.client.daemon.gateway.status()).address == before.address
            await machine.stop()
            await eventually(raw.reader.at_eof)
            raw.close()
            await machine.start()
    finally:
        await machine.stop()


def test_a_daemon_loads_no_serving_code_for_it():
    probe = "import sys, anet_tui.daemon.daemon; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert "node.gateway.gateway" in loaded
    assert not {"noise", "node.gateway.server", "hub.relay.relay"} & set(loaded)
