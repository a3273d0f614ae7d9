import pytest


@pytest.fixture
async def node(hub):
    """The admin's, published, under the default policy, on a runtime that only answers."""
    node = await hub.node("seller")
    await node.publish()
    return node


@pytest.fixture
async def sam(hub):
    """Someone with no network in common with the admin."""
    return await hub.user("sam")


@pytest.fixture
async def sam_id(sam):
    return (await sam.whoami()).user_id
