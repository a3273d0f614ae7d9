"""What the operator sees of a channel, and does in it."""

import asyncio
import contextlib

from channels.control.client import ChannelClient
from channels.models import ChannelChange
from node.control.client import ControlClient
from tests.support.chats import add_telegram
from tests.support.hub import refused
from tests.support.waiting import eventually


async def test_changes_are_pushed_and_unread_is_counted(channels, friend):
    async with contextlib.aclosing(channels.changes()) as changes, asyncio.timeout(30):
        assert await anext(changes) == ChannelChange()
        friend.say("one")
        friend.say("two")
        while await anext(changes) != ChannelChange(channel="telegram", chat="22"):
            pass
    await friend.sees("re: two")
    chat = (await channels.chats(None))[0]
    assert (chat.id, chat.title, chat.unread) == ("22", "bo", 2)
    assert (await channels.status(None)).unread == 2
    await channels.mark_read(None, "22")
    assert (await channels.status(None)).unread == 0

    lines = await channels.transcript("telegram", "22")
    assert sorted(line.text for line in lines) == ["one", "re: one", "re: two", "two"]
    assert await channels.transcript("telegram", "22", before=lines[1].id) == lines[:1]


async def test_taking_over_and_handing_back(channels, friend, owner, agent):
    friend.say("slow")
    await eventually(lambda: agent.prompts)
    await channels.take_over(None, "22")
    agent.steps.put_nowait("unwanted")
    agent.steps.put_nowait(None)
    friend.say("a person, please")
    owner.say("elsewhere")
    await owner.sees("re: elsewhere")
    await channels.say(None, "22", "Ada *here*.")
    await friend.sees("Ada *here*.")

    async def withheld():
        lines = await channels.transcript("telegram", "22")
        return [line.text for line in lines if line.delivery == "withheld"]

    assert await eventually(withheld) == ["unwanted"]
    await channels.take_over(None, "22", taken=False)
    friend.say("back")
    await friend.sees("re: back")
    assert (friend.texts, len(agent.prompts)) == (["Ada *here*.", "re: back"], 3)
    with refused("not_found", "has no chat"):
        await channels.say(None, "999", "anyone?")


async def test_a_channel_holds_the_daemon_up_and_is_no_viewer(api, client, channels, owner):
    owner.say("hello")
    await owner.sees("re: hello")
    async with contextlib.aclosing(client.hub.events()) as control_room:
        await anext(control_room)
        assert await client.daemon.dependents() == ["1 channel"]
        await channels.remove("telegram")
        assert (await channels.all(), list((client.home.path / "channels").iterdir())) == ([], [])


async def test_the_same_bot_is_never_polled_twice(api, client, channels, owner):
    with refused("alias_taken", "is the channel telegram already"):
        await add_telegram(client, api, name="second")
    api.token = "7001:a-new_token-after-revoking"
    again = await add_telegram(client, api)
    assert (len(await channels.all()), again.owner.id, again.pairing) == (1, "11", None)
    owner.say("still here")
    await owner.sees("re: still here")


async def test_no_other_token_reaches_a_channel(client, channels, owner):
    async with contextlib.aclosing(ControlClient(client.home, "rtok_0123")) as as_agent:
        for attempt in (ChannelClient.all, lambda them: them.pair(None)):
            with refused("permission_denied"):
                await attempt(ChannelClient(as_agent))


async def test_a_renamed_node_stays_the_channels(client, channels, owner):
    owner.say("/use agent")
    await owner.sees("now talks to agent")
    await client.rename_node("agent", "helper")

    async def shown():
        return {(await channels.status(None)).node, (await channels.chats(None))[0].node} == {
            "helper"
        }

    await eventually(shown)
    owner.say("hello")
    await owner.sees("re: hello")
