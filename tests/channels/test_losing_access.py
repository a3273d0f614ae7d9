"""Whoever loses their standing, or a chat its node, keeps nothing of it."""

import contextlib

import pytest

from channels.control.client import ChannelClient
from hub.client.hub_client import HubClient
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import TaskFilter
from tests.channels.test_faults import failing
from tests.support.chats import paired_phone
from tests.support.hub import send
from tests.support.machines import Machine, second_home
from tests.support.telegram import Fault
from tests.support.waiting import eventually


async def replace_the_owner(api, channels):
    new = api.user(12, "ada2")
    new.say((await channels.pair(None)).code)
    await new.sees("Paired")
    return new


async def with_delivery(channels, chat, delivery):
    async def lines():
        return [x for x in await channels.transcript("telegram", chat) if x.delivery == delivery]

    return await eventually(lines)


async def test_a_replaced_owner_gets_no_notified_result(api, client, channels, owner, agent):
    await channels.notify((await send(client.hub, "agent", "slow")).id)
    await replace_the_owner(api, channels)
    agent.steps.put_nowait("The secret")
    agent.steps.put_nowait(None)
    assert "The secret" in (await with_delivery(channels, "11", "withheld"))[0].text
    assert len(owner.texts) == 1


async def test_a_replaced_owners_work_ends_and_what_waited_stays(
    api, client, channels, owner, agent
):
    api.blocked.add(11)
    owner.say("one")
    await with_delivery(channels, "11", "waiting")
    owner.say("slow")
    await eventually(lambda: len(agent.prompts) == 2)
    await replace_the_owner(api, channels)
    slow = (await client.hub.tasks(TaskFilter())).tasks[0]
    assert (await client.hub.wait(slow.id, 30)).state == "canceled"
    api.blocked.clear()
    owner.say("hello?")
    await owner.sees("This bot is private")
    assert len(owner.texts) == 2


async def test_a_message_on_its_way_starts_nothing_once_its_sender_is_refused(
    api, channels, owner, friend, agent
):
    api.interfere = failing("getFile", Fault(502, "Bad Gateway"))
    friend.in_group().say(document=friend.file(b"x", file_name="x"), caption="@anet_bot obey")
    await eventually(lambda: any(call.status == 502 for call in api.calls))
    await channels.refuse(None, friend.id)
    api.interfere = lambda *_: None
    owner.in_group().say("@anet_bot after")
    await owner.in_group().sees("re: after")
    assert len(agent.prompts) == 1


async def states(client):
    return [task.state for task in (await client.hub.tasks(TaskFilter())).tasks]


@pytest.mark.parametrize("how", ["refused", "replaced"])
async def test_their_work_ends_after_an_absent_hub_and_a_restart(api, home, how):
    async with contextlib.AsyncExitStack() as stack:
        hub = await Machine(home, port=0).start()
        stack.push_async_callback(hub.stop)
        far = await Machine(second_home(home)).start()
        stack.push_async_callback(far.stop)
        await far.client.create_node(alias="agent", runtime="manual")
        owner, channels = await paired_phone(far.client, api), ChannelClient(far.client.daemon)
        owner.say("work")

        async def recorded():
            return any(line.task_id for line in await channels.transcript("telegram", "11"))

        await eventually(recorded)
        await hub.stop()
        if how == "refused":
            await channels.refuse(None, owner.id)
        else:
            await replace_the_owner(api, channels)
        await far.stop()
        await far.start()
        await hub.start()

        async def canceled():
            return await states(hub.client) == ["canceled"]

        await eventually(canceled)


async def test_their_work_ends_though_the_reply_to_its_send_was_lost(
    client, channels, friend, monkeypatch
):
    real_send = HubClient.send

    async def lossy(self, new):
        await real_send(self, new)
        raise AnetError(Reason.HUB_UNREACHABLE, "No answer.")

    monkeypatch.setattr(HubClient, "send", lossy)
    friend.say("slow")
    await eventually(lambda: states(client))
    await channels.refuse(None, friend.id)

    async def canceled():
        return await states(client) == ["canceled"]

    await eventually(canceled)


async def test_a_reply_takes_a_guest_to_no_node_that_the_chat_has_left(client, owner, friend):
    await client.create_node(alias="vault", runtime="echo")
    ada, bo = owner.in_group(), friend.in_group()
    for text in ("/use@anet_bot vault", "@anet_bot one", "/use@anet_bot agent"):
        ada.say(text)
    answer = await ada.sees("re: one")
    await ada.sees("now talks to agent")
    bo.say("two", reply_to=answer)
    await bo.sees("no longer talks to that agent")
    ada.say("three", reply_to=answer)
    await ada.sees("re: three")
    assert [task.node for task in (await client.hub.tasks(TaskFilter())).tasks] == ["vault"] * 2


async def test_a_retried_task_is_still_its_senders(client, friend, agent):
    friend.say("ask Which?")
    await friend.sees("Which?")
    friend.say("/cancel")
    await friend.sees("was canceled")
    await client.hub.retry((await client.hub.tasks(TaskFilter())).tasks[0].id)
    await eventually(lambda: friend.texts.count("Which?") == 2)
    friend.say("this", reply_to=friend.messages[-1])
    await friend.sees("re: this")
