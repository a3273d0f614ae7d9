"""Two users, each with a daemon and a network. Ours has `me`, and Bob's has `desk`."""

import pytest

from anet_tui.settings import HomeConfig
from hub.protocol.accounts.models import NewUser
from hub.protocol.nodes.directory import Listing
from hub.protocol.nodes.inbound import InboundChange
from tests.support.machines import Machine, second_home
from tests.support.mcp_client import anet_mcp


@pytest.fixture
async def bob(client, home):
    user = NewUser(username="bob", password="plum tractor violin 48")
    signed_in = await client.hub.accounts.register(user)
    his = second_home(home, "bob")
    HomeConfig.update(his, token=signed_in.token, network_id=signed_in.network_id)
    machine = await Machine(his).start()
    yield machine.client
    await machine.stop()


@pytest.fixture
def publish(bob):
    """Gives Bob a node that other networks can reach, and returns its AID."""

    async def publish(alias, runtime="echo", policy="open", **listing):
        node = await bob.create_node(alias=alias, runtime=runtime)
        await bob.daemon.change_listing(alias, Listing(published=True, **listing))
        await bob.daemon.change_inbound(alias, InboundChange(policy=policy))
        return node.aid

    return publish


@pytest.fixture
async def desk(publish):
    return await publish("desk", "manual")


@pytest.fixture
async def me(client):
    return (await client.create_node(alias="me", runtime="manual")).aid


@pytest.fixture
async def mine(home, me):
    async with anet_mcp(home, "me") as tools:
        yield tools


@pytest.fixture
async def his(bob, desk):
    async with anet_mcp(bob.home, "desk") as tools:
        yield tools
