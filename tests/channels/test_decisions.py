"""What waits for the owner, on the phone and at the terminal."""

import json

import pytest

from channels.outgoing import notices, task_updates
from hub.protocol.approvals import Decision
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.servers import HostReport, HostSample
from hub.protocol.tasks.guests import Guest
from hub.protocol.tasks.models import TaskFilter
from tests.channels.test_conversation import ACP_AGENT
from tests.support.agents import answer, ended
from tests.support.hub import send
from tests.support.machines import Machine, second_home
from tests.support.payments import offer, skill_task
from tests.support.waiting import eventually


async def test_a_press_passes_the_queue_and_only_the_owners_counts(client, owner, friend, stranger):
    owner.say("run pytest -x")
    owner.say("next")
    asked = await owner.sees("agent asks to use Bash")
    assert asked.styled("pre") == ["pytest -x"]
    allow = asked.buttons["Allow"]
    for other in (stranger, friend):
        assert "Only this bot's owner" in await other.press(allow)
    assert len(await client.hub.approvals()) == 1

    assert await owner.press(allow) == "Allowed."
    await owner.sees("re: next")
    assert "ran pytest -x" in owner.texts
    assert (asked.buttons, asked.text) == ({}, "agent asks to use Bash: pytest -x\n\nAllowed.")
    assert await owner.press(allow) == "That is settled already."


async def test_the_terminal_settles_the_phone_too(client, owner, friend):
    friend.say("run rm -rf build")
    asked = await owner.sees("asks to use Bash")
    await friend.sees("waiting for the owner's permission")
    allow = asked.buttons["Allow"]
    (approval,) = await client.hub.approvals()
    await client.hub.decide(approval.id, Decision(allowed=False))
    await owner.sees("Settled elsewhere.")
    await friend.sees("not allowed")
    assert (asked.buttons, await owner.press(allow)) == ({}, "That is settled already.")
    assert not any(message.buttons for message in friend.messages)


@pytest.mark.slow
async def test_a_real_agents_request_from_the_terminal_reaches_the_phone(client, owner, project):
    await client.create_node(alias="model", runtime="acp", command=ACP_AGENT)
    call = {"kind": "execute", "title": "make", "rawInput": {"command": "make"}}
    task = await send(client.hub, "model", json.dumps([{"ask": call}, "done"]))
    assert await owner.press((await owner.sees("model asks")).buttons["Deny"]) == "Denied."
    await ended(client, task)
    assert "reject_once" in (project / "told.jsonl").read_text()


async def test_a_request_is_shown_exactly_or_cannot_be_allowed(client, owner):
    await send(client.hub, "agent", "run echo ```\u202e **x**")
    asked = await owner.sees("asks to use Bash")
    assert asked.styled("pre") == ["echo ```\\u202e **x**"]
    await owner.press(asked.buttons["Allow in this conversation"])
    assert [rule.context_id is not None for rule in await client.hub.rules()] == [True]
    await send(client.hub, "agent", f"run echo {'x' * 20_000}; rm -rf ~")
    assert list((await owner.sees("too long to show")).buttons) == ["Deny"]


async def test_a_question_is_answered_by_button_reply_or_the_next_message(client, owner, friend):
    task = await answer(client, "agent", "ask Ship it?")
    await owner.press((await owner.sees("Ship it?")).buttons["Yes"])
    await owner.sees("re: Yes")
    assert (await client.hub.task(task.id)).result == "re: Yes"

    await answer(client, "agent", "ask Which day?")
    asked = await owner.sees("Which day?")
    owner.say("Friday", reply_to=asked)
    await owner.sees("re: Friday")
    await eventually(lambda: not asked.buttons)

    for phone in (friend, owner):
        phone.say(f"ask Colour of {phone.id}?")
        await phone.sees(f"Colour of {phone.id}?")
        phone.say("blue")
        await phone.sees("re: blue")
    assert len((await client.hub.tasks(TaskFilter())).tasks) == 4
    assert (friend.texts, owner.texts.count("re: blue")) == (["Colour of 22?", "re: blue"], 1)


async def test_an_inbound_task_is_announced_but_decided_at_the_terminal(client, owner):
    await client.change_inbound("agent", InboundChange(policy="approve"))
    guest = Guest(source="gateway", id="1", name="someone", standing="stranger")
    task = await send(client.hub, "agent", "work for me", guest=guest)
    told = await owner.sees("Decide at the terminal")
    assert (told.buttons, "work for me" in told.text) == ({}, True)
    owner.say("yes, approve", reply_to=told)
    await owner.sees("re: yes, approve")
    assert (await client.hub.task(task.id)).state == "held"
    await client.hub.approve(task.id)
    await owner.sees("Settled elsewhere.")


async def test_notices_come_only_once_asked_for(client, channels, owner, monkeypatch):
    monkeypatch.setattr(notices, "LOST_SECONDS", 0.05)
    await answer(client, "agent", "fail early")
    await channels.choose_notices(None, ["tasks", "nodes", "hosts"])
    await answer(client, "agent", "fail late")
    await owner.sees("failed on agent: fail late\n\nThe model is down.")

    full = HostSample(hostname="gpu-1", disk_total_gb=100, disk_used_gb=99.9, disk_avail_gb=0.1)
    for _ in range(2):
        await client.hub.report_host(HostReport(host=full))
    await owner.sees("gpu-1 is red")

    far = await Machine(second_home(client.home)).start()
    await far.client.create_node(alias="far", runtime="echo")
    await far.stop()
    await owner.sees("has gone offline")
    words = ("fail early", "fail late", "gpu-1", "offline")
    assert [sum(word in text for text in owner.texts) for word in words] == [0, 1, 1, 1]


async def test_a_usage_limit_is_told_to_the_owner_and_the_chat_waits(owner, friend, monkeypatch):
    monkeypatch.setattr(task_updates, "SILENT_SECONDS", 0.05)
    friend.say("limit")
    await owner.sees("paused by a usage limit. The plan is used up.")
    assert "The plan" not in (await friend.sees("limit")).text
    owner.say("/resume")
    await friend.sees("re: ")


async def test_a_price_is_announced_but_paid_at_the_terminal(client, owner):
    await client.create_node(alias="seller", runtime="echo")
    await offer(client, "seller", command=["cat"], price=5)
    await client.daemon.send("agent", skill_task("seller"))
    told = await owner.sees("seller asks 5 credits for work")
    assert ("Decide at the terminal" in told.text, told.buttons) == (True, {})
