"""A hub that can be reached is not thereby open: invites and TLS."""

import json

import httpx
import pytest

from anet_tui.client.client import Client
from anet_tui.client.options import OptionsChange, ask_daemon
from anet_tui.daemon.daemon import Daemon
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.accounts.models import NewInvite, NewToken, NewUser
from tests.support.hub import PASSWORD, refused

WIDE = "127.1"  # Listens on loopback, but anet takes it for a host's name.
SAM = NewUser(username="sam", password=PASSWORD)


def store(home, **settings):
    file = home.server / "config.json"
    old = json.loads(file.read_text())
    kept = {name: old[name] for name in old.keys() - {"open_registration", "plain_http"}}
    file.write_text(json.dumps(kept | settings))


async def scheme(home, **listening):
    async with Daemon.open(home, **listening), Client.open(home) as client:
        await client.hub.whoami()
        return httpx.URL(HomeConfig.read(home).hub).scheme


async def join_a_machine(home):
    async with Daemon.open(home, port=0), Client.open(home) as client:
        network_id = (await client.hub.whoami()).network_id
        code = await client.hub.accounts.create_invite(network_id, NewInvite(machine=True))
        await client.hub.accounts.add_machine(code, "laptop")


async def test_registering_needs_an_invite_on_loopback_too(home):
    async with Daemon.open(home, port=0), Client.open(home) as client:
        with refused("permission_denied", "anet invite --role member"):
            await client.hub.accounts.register(SAM)
        network_id = (await client.hub.whoami()).network_id
        code = await client.hub.accounts.create_invite(network_id, NewInvite())
        await client.hub.accounts.register(SAM.model_copy(update={"invite_code": code}))


async def test_the_stored_default_of_0_1_0_opens_nothing_and_a_choice_is_remembered(home):
    await scheme(home, port=0)
    store(home, invite_only=False)
    async with Daemon.open(home), Client.open(home) as client:
        with refused("permission_denied"):
            await client.hub.accounts.register(SAM)
    await scheme(home, open_registration=True)
    async with Daemon.open(home), Client.open(home) as client:
        await client.hub.accounts.register(SAM)


async def test_off_loopback_a_new_hub_serves_tls(home):
    assert await scheme(home, port=0, host=WIDE) == "https"


async def test_a_hub_that_leaves_loopback_gains_tls(home):
    async with Daemon.open(home, port=0, plain_http=True), Client.open(home) as client:
        await client.hub.accounts.create_token(NewToken(name="a script here"))
    assert await scheme(home, host=WIDE) == "https"


async def test_a_proxy_that_serves_tls_gets_plain_http(home):
    proxy = {"public_url": "https://hub.example", "trusted_proxies": ["127.0.0.2"]}
    assert await scheme(home, port=0, host=WIDE, **proxy) == "http"
    assert await scheme(home, public_url=None, trusted_proxies=[]) == "https"


async def test_a_plain_public_address_needs_no_tls_said(home):
    with refused("bad_config", "--no-tls"):
        await scheme(home, port=0, host=WIDE, public_url="http://hub.example")
    assert ServerConfig.read(home).host == "127.0.0.1"


@pytest.mark.parametrize(("typed", "served"), [({}, "https"), ({"tls": "no"}, "http")])
async def test_the_control_rooms_settings_follow_the_same_rule(home, typed, served):
    async with Daemon.open(home, port=0), Client.open(home) as client:
        answer = await ask_daemon(
            client.daemon, OptionsChange(typed={"host": WIDE, **typed}, save=True)
        )
        assert "TLS" in answer.warning and not answer.problems
    assert await scheme(home) == served


async def test_a_hub_that_machines_have_joined_keeps_plain_http_and_says_so_once(home, anet):
    await join_a_machine(home)
    store(home, host=WIDE, tls=False)
    assert "anet up --tls" in anet.run("up").err
    anet("down")
    assert "clear" not in anet.run("up").err
    assert anet.config["hub"].startswith("http://")
    anet("down")
    anet("up", "--tls")
    assert anet.config["hub"].startswith("https://")


def test_no_tls_is_remembered(anet):
    assert "in the clear" in anet.run("up", "--port", 0, "--host", WIDE, "--no-tls").err
    anet("up", "--no-tls")
    anet("restart")
    assert anet.config["hub"].startswith("http://")
