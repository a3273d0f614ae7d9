"""What a client tells a gateway whose address names no key."""

import asyncio
import json

import pytest

from hub.protocol.agent_url.address import AgentAddress
from node.gateway.client.remote import Remote
from tests.support.hub import refused


@pytest.fixture
async def plain_gateway():
    """One that cannot encrypt. Yields its host and port, and the methods that it was sent."""
    heard = []

    async def serve(reader, writer):
        async for line in reader:
            heard.append((request := json.loads(line))["method"])
            writer.write(b'{"id":%d,"result":{"authenticated":true}}\n' % request["id"])
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", heard


async def sign_in(url, token):
    async with Remote.open(AgentAddress.parse(url), None, None) as remote:
        await remote.sign_in(token)


async def test_a_token_goes_only_to_the_gateway_that_issued_it(gateway, token, plain_gateway):
    place, heard = plain_gateway
    with refused("unverified", "not sent"):
        await sign_in(f"agent://{place}", await token())
    assert heard == ["e2ee_hello"]
    await sign_in(f"agent://127.0.0.1:{(await gateway.status()).port}", await token())


async def test_nothing_crosses_a_network_unencrypted_unasked(plain_gateway, monkeypatch):
    place, heard = plain_gateway
    monkeypatch.setattr("node.gateway.client.remote.is_loopback", lambda host: False, raising=False)
    with refused("unverified", "agent+tcp://"):
        await sign_in(f"agent://{place}", "token-of-aginx")
    assert heard == ["e2ee_hello"]
    await sign_in(str(AgentAddress.parse(f"agent+tcp://{place}")), "token-of-aginx")
    assert heard[-1] == "initialize"
