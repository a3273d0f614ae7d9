"""Outages, restarts and refusals lose nothing and repeat nothing."""

import itertools
import logging
import traceback

import httpx
import pytest

from channels.control.client import ChannelClient
from channels.models import NewChannel
from channels.telegram import errors
from channels.telegram.bot import Telegram
from hub.protocol.errors import AnetError
from hub.protocol.tasks.models import TaskFilter
from tests.channels.test_conversation import ACP_AGENT
from tests.support.chats import add_telegram, paired_phone
from tests.support.hub import refused
from tests.support.machines import Machine, second_home
from tests.support.telegram import TOKEN, Fault, bad_request
from tests.support.waiting import eventually


async def health(channels, wanted):
    async def reached():
        status = await channels.status(None)
        return status.health == wanted and status

    return await eventually(reached)


def failing(method, fault):
    def interfere(called, fields):
        if called == method:
            raise fault

    return interfere


@pytest.fixture
async def machine(api, agent, home):
    machine = await Machine(home, port=0).start()
    await machine.client.create_node(alias="agent", runtime="echo")
    yield machine
    await machine.stop()


async def test_a_second_poller_is_shown_and_outlasted(api, channels, owner):
    async with httpx.AsyncClient(trust_env=False) as rival:
        while sum(call.status == 409 for call in api.calls) < 1:
            await rival.post(f"{api.url}/bot{TOKEN}/getUpdates")
    api.interfere = failing("getUpdates", Fault(409, "Conflict: terminated by other getUpdates"))
    api.end_poll()
    await eventually(lambda: sum(call.status == 409 for call in api.calls) > 10)
    assert "Another program polls" in (await health(channels, "failing")).problem
    owner.say("meanwhile")
    api.interfere = lambda *_: None
    await owner.sees("re: meanwhile")
    assert "Another program polls" in (await health(channels, "ok")).last_error


async def test_a_webhook_and_a_revoked_token_are_named(api, channels, owner):
    api.webhook = True
    api.end_poll()
    assert "has a webhook" in (await health(channels, "failing")).problem
    api.token = "7001:another"

    async def named():
        return "wrong or revoked" in (await channels.status(None)).problem

    await eventually(named)


async def test_an_update_that_comes_again_after_a_restart_runs_once(api, agent, machine):
    owner = await paired_phone(machine.client, api)
    await eventually(lambda: not api.updates)
    api.confirming = False
    owner.say("once")
    await owner.sees("re: once")
    await machine.stop()
    assert len(api.updates) == 1
    api.confirming = True
    await machine.start()
    owner.say("after")
    await owner.sees("re: after")
    assert (owner.texts[1:], len(agent.prompts)) == (["re: once", "re: after"], 2)


async def test_ids_that_start_again_lower_are_not_skipped(api, owner):
    await eventually(lambda: not api.updates)
    polls = sum(call.method == "getUpdates" for call in api.calls)
    api.end_poll()
    await eventually(lambda: sum(call.method == "getUpdates" for call in api.calls) > polls)
    api.update_ids = itertools.count(3)
    owner.say("a week later")
    await owner.sees("re: a week later")


async def test_an_answer_outlasts_an_outage_and_a_restart(api, machine):
    owner = await paired_phone(machine.client, api)

    def after_two_parts(method, fields):
        if method == "sendMessage" and len(owner.messages) == 3:
            raise Fault(502, "Bad Gateway")

    api.interfere = after_two_parts
    owner.say("repeat 2000")
    status = await health(ChannelClient(machine.client.daemon), "failing")
    assert (status.unsent, "does not answer" in status.problem) == (1, True)
    await machine.stop()
    api.interfere = lambda *_: None
    await machine.start()
    await owner.sees("line 1999")
    assert "\n".join(owner.texts[1:]).split("\n") == [f"line {n} 🙂" for n in range(2000)]


@pytest.mark.slow
async def test_a_run_that_a_restart_cuts_short_says_so_in_its_draft(api, agent, machine):
    owner = await paired_phone(machine.client, api)
    owner.say("slow")
    agent.steps.put_nowait("So far")
    draft = await owner.sees("So far")
    await machine.stop()
    await machine.start()
    assert await owner.sees("failed") is draft
    assert len(agent.prompts) == 1


@pytest.mark.slow
async def test_messages_wait_in_order_for_a_hub_that_is_away(api, agent, machine):
    far = await Machine(second_home(machine.home)).start()
    owner = await paired_phone(far.client, api)
    await machine.stop()
    for word in "abc":
        owner.say(word)
    assert "hub" in (await health(ChannelClient(far.client.daemon), "failing")).problem
    await eventually(lambda: not api.updates)
    await far.stop()
    await far.start()
    await machine.start()
    await eventually(lambda: len(owner.texts) == 4)
    tasks = (await far.client.hub.tasks(TaskFilter())).tasks
    await far.stop()
    assert [task.title for task in tasks] == ["c", "b", "a"]
    assert owner.texts[1:] == ["re: a", "re: b", "re: c"]


@pytest.mark.slow
async def test_a_part_whose_markup_is_refused_comes_as_plain_text(api, client, owner):
    def picky(method, fields):
        if "middle" in fields.get("text", "") and fields.get("entities"):
            raise bad_request("can't parse entities")

    api.interfere = picky
    await client.create_node(alias="model", runtime="acp", command=ACP_AGENT)
    owner.say("/use model")
    parts = ["**first**", "[middle](https://example.com/m)", "**last**"]
    owner.say("\n\n".join(f"{part} {'x' * 3000}" for part in parts))
    await eventually(lambda: "first" in "".join(owner.texts) and "last" in owner.texts[-1])
    first, middle, last = owner.messages[2:]
    assert (first.styled("bold"), middle.entities, last.styled("bold")) == (["first"], [], ["last"])
    assert middle.text == f"middle (https://example.com/m) {'x' * 3000}"


async def test_a_blocked_bot_keeps_the_answer_until_the_person_returns(
    api, channels, owner, friend
):
    api.blocked.add(22)
    friend.say("one")

    async def problem():
        return next((chat.problem for chat in await channels.chats(None) if chat.id == "22"), None)

    assert "blocked by the user" in await eventually(problem)
    owner.say("unaffected")
    await owner.sees("re: unaffected")
    api.blocked.clear()
    friend.say("two")
    await friend.sees("re: two")
    assert (friend.texts, await problem()) == (["re: one", "re: two"], None)


async def test_a_message_that_can_never_pass_holds_up_no_other(api, channels, owner):
    topic = owner.in_group(topic=7)
    topic.say("@anet_bot one")
    await topic.sees("re: one")
    api.topics.clear()
    await channels.say(None, "-100/7", "into a deleted topic")

    async def failed():
        return (await channels.transcript("telegram", "-100/7"))[-1].problem

    assert "thread not found" in await eventually(failed)
    topic.say("@anet_bot two")
    await topic.sees("re: two")


@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"token": "7001:wrong-but-well-formed"}, "wrong or revoked"),
        ({"token": "7001:abc/../x"}, "not a bot's token"),
        ({"token": ""}, "Bot token is missing"),
        ({"api_url": "127.0.0.1:1"}, "not the address"),
    ],
)
async def test_wrong_settings_add_nothing(api, client, channels, settings, saying):
    given = {"token": TOKEN, "api_url": api.url} | settings
    with pytest.raises(AnetError, match=saying):
        await channels.add(NewChannel(kind="telegram", node="agent", settings=given))
    assert await channels.all() == []
    assert not (client.home.path / "channels").exists()


async def test_a_damaged_channel_stops_nothing_else_and_can_be_removed(api, machine):
    await add_telegram(machine.client, api)
    await machine.stop()
    (machine.home.path / "channels/telegram/config.json").write_text(f'{{"token": "{TOKEN}"')
    await machine.start()
    channels = ChannelClient(machine.client.daemon)
    (status,) = await channels.all()
    assert ("not valid JSON" in status.problem, TOKEN in status.problem) == (True, False)
    with refused("bad_config"):
        await channels.chats(None)
    await channels.remove("telegram")
    assert (await add_telegram(machine.client, api)).name == "telegram"


def test_tokens_pasted_in_part_leave_nothing_of_the_whole_one(monkeypatch):
    monkeypatch.setattr(errors, "_secrets", set())
    for end in range(len("7001:A"), len(TOKEN) + 1):
        errors.keep_secret(TOKEN[:end])
    assert errors.without_tokens(f"/bot{TOKEN}/getMe") == "/bot7001:***/getMe"


async def test_the_token_is_in_no_log_error_or_status(api, client, channels, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "python_multipart")  # The test server's own.
    caplog.handler.setLevel(logging.DEBUG)
    owner = await paired_phone(client, api)
    owner.say(document=owner.file(b"x", file_name="x"), caption="files")
    await owner.sees("re: files")
    api.interfere = failing("getUpdates", Fault(502, f"No route to /bot{TOKEN}/getUpdates"))
    api.end_poll()
    status = await health(channels, "failing")
    api.interfere = failing("getMe", Fault(502, f"No route to /bot{TOKEN}/getMe"))
    platform = Telegram({"token": TOKEN, "api_url": api.url})
    with pytest.raises(AnetError) as caught:
        await platform.connect({})
    await platform.close()
    shown = (
        caplog.text + status.model_dump_json() + "".join(traceback.format_exception(caught.value))
    )
    assert ("/bot7001:***/getUpdates" in caplog.text, TOKEN.partition(":")[2] in shown) == (
        True,
        False,
    )
    assert (client.home.path / "channels/telegram/config.json").stat().st_mode & 0o777 == 0o600
