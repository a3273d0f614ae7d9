"""Two people's daemons, in different networks of one hub."""

import json
import os

import pytest

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from anet_tui.settings import HomeConfig
from hub.protocol.accounts.models import NewUser
from hub.protocol.identity.receipts import verify_result, verify_sender
from hub.protocol.nodes.directory import Listing
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import NewRemark, NewTask
from hub.protocol.tasks.work import HandReply
from node.runtimes.base import NeedsInput
from node.runtimes.echo import Echo
from tests.support.agents import answer, ended
from tests.support.hub import PASSWORD, refused, send
from tests.support.machines import second_home
from tests.support.waiting import eventually


@pytest.fixture
async def buyer(client, home):
    sam = await client.hub.accounts.register(NewUser(username="sam", password=PASSWORD))
    far = second_home(home)
    HomeConfig.update(far, token=sam.token, network_id=sam.network_id)
    async with Daemon.open(far), Client.open(far) as buyer:
        yield buyer


@pytest.fixture
def publish(client):
    async def publish(policy="approve", **settings):
        node = await client.create_node(alias="seller", **settings)
        await client.daemon.change_listing("seller", Listing(published=True))
        await client.change_inbound("seller", InboundChange(policy=policy))
        return node.aid

    return publish


async def test_signed_work_is_approved_run_and_comes_back_with_files_and_a_receipt(
    client, buyer, publish, daemon
):
    script = 'cd "$ANET_FILES_IN" && ls && tr a-z A-Z < passwd > "$ANET_FILES_OUT/结果.txt"'
    aid = await publish("open", runtime="command", command=["sh", "-c", script])
    me = await buyer.create_node(alias="me", runtime="manual")
    task = await buyer.daemon.send("me", NewTask(to=aid, text="shout"))
    assert (
        task.state == "held" and verify_sender(await client.hub.task(task.id)).status == "verified"
    )
    assert task.sender_id == me.aid

    file = await buyer.hub.attach("../../passwd", b"data")
    task = await send(buyer.hub, aid, "shout", files=[file])
    await client.hub.approve(task.id)
    done = await ended(buyer, task)
    (result,) = done.result_files
    assert (done.result, result.name) == ("passwd\n", "结果.txt")
    assert await buyer.hub.connection.download(task.id, result.cid) == b"DATA"
    assert verify_result(done).status == "verified"
    for change in ({"result": "other"}, {"text": "other"}, {"result_files": []}, {"id": "other"}):
        assert verify_result(done.model_copy(update=change)).status == "mismatch"
    chain = await daemon.fleet.running("seller").notary.entries(since=0, limit=50)
    assert chain[-1].event_type == "anet.interaction.receipt" and "shout" not in repr(chain)
    await eventually(lambda: not list((daemon.home.work / ".files").rglob("*.txt")))


@pytest.mark.parametrize("left", ['ln -s "$ANET_HOME/config.json" x', "mkdir x", "mkfifo x"])
async def test_an_agent_sends_back_only_plain_files(client, home, left):
    await client.create_node(alias="a", runtime="command", command=["sh"])
    task = await answer(client, "a", f'cd "$ANET_FILES_OUT" && {left} && echo words | tee good')
    assert (task.reason, task.result_files, task.partial_output) == (
        "invalid_output",
        [],
        "words\n",
    )
    assert [file.name for file in task.partial_files] == ["good"]
    (kept,) = await eventually(lambda: list(home.work.glob(".files/*/unsent/*/files/good")))
    assert os.path.lexists(kept.with_name("x"))
    assert str(kept.parents[1]) in await client.daemon.node_logs("a", 10)


@pytest.mark.parametrize("edit", ['{"policy": "closed"}', "broken"])
async def test_the_node_has_the_last_word_when_the_hubs_copy_is_stale(
    client, buyer, publish, home, edit
):
    aid = await publish("open", runtime="echo")
    assert (await answer(buyer, aid)).trust == "public"
    (home.nodes / "seller" / "inbound.json").write_text(edit)
    task = await answer(buyer, aid)
    assert (task.reason, task.started_at) == ("not_accepting", None)


async def test_a_peer_is_allowed_from_another_machine_and_stays_so(client, buyer, publish, home):
    aid = await publish(runtime="echo")
    task = await send(buyer.hub, aid)
    await client.hub.change_inbound("seller", InboundChange(peers={task.sender_id: "allow"}))
    assert (await ended(buyer, task)).trust == "peer"
    stored = json.loads((home.nodes / "seller" / "inbound.json").read_text())
    assert stored["peers"] == {task.sender_id: "allow"}
    with refused("node_not_found"):
        await buyer.hub.change_inbound(aid, InboundChange(policy="open"))


async def test_a_task_is_answered_by_hand_with_questions_on_the_way(client, buyer, publish):
    aid = await publish(runtime="manual")
    task = await send(buyer.hub, aid, "translate this")

    async def reply(state, text):
        await client.daemon.reply("seller", HandReply(task_id=task.id, state=state, text=text))

    with refused("task_not_found"):
        await reply(State.COMPLETED, "before approval")
    await client.hub.approve(task.id)
    await reply(State.RUNNING, "On it.")
    await client.control_node("seller", "restart")
    await reply(State.INPUT_REQUIRED, "Into what?")
    assert "Into what?" in (await buyer.hub.wait(task.id, 30)).detail
    for _ in range(2):
        answered = await send(buyer.hub, aid, "French", continues=task.id, message_id="m")
    assert (answered.id, answered.state) == (task.id, "queued")
    await buyer.hub.follow_up(task.id, NewRemark(text="Please", message_id="n"))
    await client.hub.approve(task.id)
    await reply(State.COMPLETED, "Voilà")
    done = await buyer.hub.task(task.id)
    assert [remark.text for remark in done.remarks] == ["On it.", "Into what?", "French", "Please"]
    assert (done.result, verify_result(done).status) == ("Voilà", "verified")
    with refused("task_ended"):
        await reply(State.COMPLETED, "Again")


async def test_a_runtimes_question_is_answered_in_the_same_task(client, monkeypatch):
    async def ask_once(self, turn):
        if turn.text == "book a room":
            raise NeedsInput("For when?")
        return f"booked for {turn.text}"

    monkeypatch.setattr(Echo, "run", ask_once)
    await client.create_node(alias="clerk", runtime="echo")
    task = await answer(client, "clerk", "book a room")
    assert (task.state, task.remarks[0].text) == ("input-required", "For when?")
    done = await answer(client, "clerk", "Friday", continues=task.id)
    assert (done.id, done.result) == (task.id, "booked for Friday")
    assert verify_result(done).status == "verified"


async def test_an_approval_covers_only_the_words_that_were_shown(client, buyer, publish):
    task = await send(buyer.hub, await publish(runtime="manual"), "hello")

    async def add(text):
        return await buyer.hub.follow_up(task.id, NewRemark(text=text, message_id=text))

    slipped = await add("while the owner reads")
    with refused("stale_attempt", "read it again"):
        await client.hub.approve(task.id, task.version)
    await client.hub.approve(task.id, slipped.version)
    assert (await add("after the approval")).state == "held"
    await client.hub.approve(task.id)
    await client.daemon.reply("seller", HandReply(task_id=task.id, state=State.RUNNING, text=""))
    with refused("wrong_state", "has begun"):
        await add("while it works")
    asking = HandReply(task_id=task.id, state=State.INPUT_REQUIRED, text="Which?")
    await client.daemon.reply("seller", asking)
    assert (await add("as an answer")).state == "queued"
    for _ in range(3):
        await send(buyer.hub, task.node_aid, "filler")
    with refused("pending_full"):
        await add("with no room")
    assert (await buyer.hub.task(task.id)).state == "queued"
