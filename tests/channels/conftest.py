import pytest

from channels import channel
from channels.control.client import ChannelClient
from channels.telegram import bot, rate_limits
from node.runtimes.echo import Echo
from tests.support.chats import Agent, paired_phone
from tests.support.telegram import BotApi


@pytest.fixture
async def api(monkeypatch):
    """Without rate limits on either side; test_rates.py has them."""
    monkeypatch.setattr(rate_limits, "PRIVATE_SECONDS", 0)
    monkeypatch.setattr(rate_limits, "GROUP_SECONDS", 0)
    monkeypatch.setattr(rate_limits, "PER_SECOND", 3000)
    monkeypatch.setattr(channel, "RETRY_SECONDS", (0.01, 0.05))
    async with BotApi.open(rates=False) as api:
        monkeypatch.setattr(bot, "API_URL", api.url)  # No slip in a test reaches Telegram.
        yield api


@pytest.fixture
def agent(monkeypatch):
    agent = Agent()
    monkeypatch.setattr(Echo, "run", lambda self, turn: agent.run(turn))
    return agent


@pytest.fixture
async def channels(api, agent, client):
    await client.create_node(alias="agent", runtime="echo", concurrency=4)
    return ChannelClient(client.daemon)


@pytest.fixture
async def owner(api, client, channels):
    return await paired_phone(client, api, allow=["22"])


@pytest.fixture
def friend(api, owner):
    return api.user(22, "bo")


@pytest.fixture
def stranger(api, owner):
    return api.user(66, "eve")
