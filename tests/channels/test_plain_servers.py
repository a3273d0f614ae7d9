"""A Bot API server that lacks a method, or a rule, still gets each answer whole and once."""

import asyncio

import pytest

from channels import transfers
from channels.outgoing import chat_sender, task_updates
from channels.telegram import bot
from tests.support.chats import add_telegram
from tests.support.telegram import Fault
from tests.support.waiting import eventually

every_status = pytest.mark.parametrize("status", [400, 404, 500])


def lacking(api, status, *methods):
    def interfere(method, fields):
        if method in methods:
            raise Fault(status, "No such thing")

    api.interfere = interfere


def count(api, method):
    return sum(call.method == method for call in api.calls)


@every_status
async def test_no_courtesy_is_needed_nor_an_owner(
    api, client, channels, agent, monkeypatch, status
):
    monkeypatch.setattr(task_updates, "SILENT_SECONDS", 0.05)
    monkeypatch.setattr(chat_sender, "FRESH_SECONDS", 0)
    lacking(api, status, "setMyCommands", "sendChatAction", "deleteMessage")
    await add_telegram(client, api, allow=["22"])
    friend = api.user(22, "bo")
    friend.say("slow")
    await eventually(lambda: count(api, "sendChatAction") > 1)
    agent.steps.put_nowait("All of it")
    await friend.sees("All of it")
    agent.steps.put_nowait(None)
    await friend.sees("See below")
    friend.say("next")
    await friend.sees("re: next")
    assert friend.texts == ["(See below.)", "All of it", "re: next"]
    assert (await channels.status(None)).last_error is None


@every_status
async def test_without_edits_answers_and_decisions_come_as_new_messages(api, owner, agent, status):
    lacking(api, status, "editMessageText")
    owner.say("slow")
    agent.steps.put_nowait("One")
    draft = await owner.sees("One")
    agent.steps.put_nowait(", two")
    agent.steps.put_nowait(None)
    await eventually(lambda: draft not in owner.messages)
    assert owner.texts[1:] == ["One, two"]
    owner.say("run make")
    await owner.press((await owner.sees("asks to use")).buttons["Allow"])
    await owner.sees("ran make")


@pytest.mark.parametrize("status", [404, 500])
async def test_a_file_that_never_passes_holds_up_nothing(api, owner, monkeypatch, status):
    monkeypatch.setattr(transfers, "TRIES", 2)
    monkeypatch.setattr(chat_sender, "LONGEST_TEXT", 1_000)
    lacking(api, status, "getFile", "sendDocument")
    owner.say(document=owner.file(b"x", file_name="x"))
    owner.say("repeat 200")
    await owner.sees("That did not reach an agent")
    await owner.sees("answer.txt cannot be sent; `anet task get")


@pytest.mark.slow
async def test_a_file_outlasts_an_outage(api, owner, monkeypatch):
    monkeypatch.setattr(transfers, "TRIES", 3)

    def away(method, fields):
        if count(api, "getFile"):
            api.end_poll(Fault(502, "Bad Gateway"))
            raise Fault(502, "Bad Gateway")

    api.interfere = away
    owner.say(document=owner.file(b"x", file_name="x"), caption="read it")
    await eventually(lambda: count(api, "getFile") > 3)
    api.interfere = lambda *_: None
    await owner.sees("re: read it")


@pytest.mark.parametrize("ignored", [("timeout",), ("timeout", "offset")])
async def test_a_poll_that_returns_at_once_is_no_busy_loop(api, owner, monkeypatch, ignored):
    rests, sleep, poll = [], asyncio.sleep, api._getUpdates
    monkeypatch.setattr(bot, "_IDLE_SECONDS", 3600)

    async def resting(seconds):
        if seconds > 3000:
            rests.append(count(api, "getUpdates"))
        await sleep(0.01 if seconds > 3000 else seconds)

    monkeypatch.setattr(asyncio, "sleep", resting)
    api._getUpdates = lambda **fields: poll(**{k: v for k, v in fields.items() if k not in ignored})
    owner.say("hello")
    await owner.sees("re: hello")
    rests.clear()
    await eventually(lambda: len(rests) > 3)
    assert rests[3] - rests[0] == 3
    assert owner.texts[1:] == ["re: hello"]


async def test_an_update_that_cannot_be_read_stops_no_other(owner, stranger, caplog):
    stranger.say(poll={"of": "a later version"})
    owner.say("hello")
    await owner.sees("re: hello")
    assert "Skipped an update" in caplog.text
