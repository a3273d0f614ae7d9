import pytest

from node.gateway.settings import NewClient
from tests.support.gateway import Raw


@pytest.fixture
async def gateway(client):
    """On and private, with an `echo` node."""
    await client.create_node(alias="echo", runtime="echo")
    await client.daemon.gateway.start(port=0)
    return client.daemon.gateway


@pytest.fixture
def token(gateway):
    async def issue(name="ada", **scope):
        return (await gateway.authorize(NewClient(name=name, **scope))).token

    return issue


@pytest.fixture
async def dial(gateway):
    opened = []

    async def connect(token=None):
        opened.append(raw := await Raw.dial((await gateway.status()).port))
        if token:
            assert (await raw.result("initialize", _meta={"authToken": token}))["authenticated"]
        return raw

    yield connect
    for raw in opened:
        raw.close()


@pytest.fixture
async def ada(dial, token):
    return await dial(await token())


@pytest.fixture
async def device(gateway, dial):
    raw = await dial()
    await raw.result("bindDevice", pairCode=(await gateway.pair()).code, deviceName="phone")
    return raw
