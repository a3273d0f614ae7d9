"""Work between two users' daemons, each behind its own `anet mcp`."""

import asyncio
import base64
import json
import sqlite3

from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.tasks.models import NewTask


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_")


def file(name, data):
    return {"name": name, "content_base64": base64.b64encode(data).decode()}


def tamper(home, sql, *values):
    with sqlite3.connect(home.server / "hub.db") as database:
        database.execute(sql, values)
    database.close()


async def test_find_send_and_get_a_verified_result(mine, publish):
    aid = await publish("parrot", description="Répète tout, 鹦鹉", tags=["Birds"])
    await publish("other")
    [found] = (await mine("list_agents", query="鹦鹉 RÉPÈTE", tag="birds", skill="chat"))["agents"]
    assert (found["aid"], found["name"], found["verification"]) == (aid, "parrot", "VERIFIED")
    card = await mine("get_agent_card", aid=aid)
    assert card["prices"] == [{"skillId": "chat", "amount": "0"}]

    task = await mine("send_message", to=aid, text="héllo", message_id="m1")
    facts = task["metadata"]
    assert state(task) == "COMPLETED" and "héllo" in task["artifacts"][0]["parts"][0]["text"]
    assert (facts["anet.receipt_verified"], facts["anet.peer_aid"]) == ("verified", aid)
    assert (facts["anet.role"], facts["anet.trust"]) == ("requester", "public")

    again = await mine("send_message", to=aid, text="héllo", message_id="m1")
    assert again == task | {"metadata": facts | {"anet.deduplicated": True}}
    assert "[message_id_reused]" in await mine.refusal(
        "send_message", to=aid, text="other", message_id="m1"
    )
    chain = await mine("audit")
    events = [record["event_type"] for record in chain["records"]]
    assert events == ["anet.delegation.sent", "anet.result.accepted"]
    assert chain["head"]["head_id"] == chain["records"][-1]["id"] and "llo" not in mine.text

    later = await mine("send_message", to=aid, text="more", context_id=task["contextId"])
    assert later["contextId"] == task["contextId"] and later["id"] != task["id"]


async def test_the_directory_is_paged_and_hides_unpublished_nodes(mine, me, publish):
    aids = sorted([await publish(alias) for alias in "abc"])
    first = await mine("list_agents", limit=2)
    rest = await mine("list_agents", limit=2, cursor=first["nextCursor"])
    assert [a["aid"] for a in first["agents"] + rest["agents"]] == aids and not rest["nextCursor"]
    everyone = await mine("list_agents", include_uncarded=True)
    assert {agent["aid"] for agent in everyone["agents"]} == {*aids, me}


async def test_what_the_hub_has_changed_fails_verification(mine, publish, home):
    aid = await publish("parrot", description="honest")
    sent = await mine("send_message", to=aid, text="one")
    tamper(home, "UPDATE task_outputs SET result = 'forged'")
    facts = (await mine("get_task", task_id=sent["id"]))["metadata"]
    assert facts["anet.receipt_verified"] == "mismatch"
    assert "result" in facts["anet.receipt_problem"]

    tamper(home, "UPDATE node_papers SET card = replace(card, 'honest', 'forged')")
    [listed] = (await mine("list_agents"))["agents"]
    assert listed == await mine("get_agent_card", aid=aid)
    assert listed["verification"] == "UNVERIFIED" and "forged" not in mine.text
    assert (await mine("list_agents", query="forged"))["agents"] == []


async def test_a_conversation_by_hand_with_files_both_ways(mine, his, desk, me):
    data = bytes(range(256))
    sent = await mine(
        "send_message", to=desk, files=[file("../in.bin", data)], return_immediately=True
    )
    task_id = sent["id"]
    assert task_id in await his.refusal("reply_task", text="To which?")
    received = await his("wait_task", task_id=task_id)
    assert received["metadata"]["anet.peer_aid"] == me
    assert base64.b64decode(received["history"][0]["parts"][1]["raw"]) == data

    await his("reply_task", task_id=task_id, text="Which way round?")
    asked = await mine("wait_task", task_id=task_id)
    assert state(asked) == "INPUT_REQUIRED"
    assert asked["status"]["message"]["parts"] == [{"text": "Which way round?"}]
    seq = asked["metadata"]["anet.state_seq"]
    unchanged = await mine("wait_task", task_id=task_id, after_seq=seq, timeout_seconds=1)
    assert unchanged["metadata"]["anet.wait"] == "timed_out"

    answer = {"task_id": task_id, "text": "Backwards.", "message_id": "a"}
    answering = asyncio.create_task(mine("send_message", **answer))
    heard = await his("wait_task", task_id=task_id, history_length=1)
    assert [message["parts"] for message in heard["history"]] == [[{"text": "Backwards."}]]
    await his("reply_task", task_id=task_id, text="At it.", state="working")
    await his("reply_task", task_id=task_id, files=[file("out", data[::-1])], state="completed")
    done = await answering
    assert done["metadata"]["anet.receipt_verified"] == "verified"
    assert base64.b64decode(done["artifacts"][0]["parts"][0]["raw"]) == data[::-1]
    assert (await mine("send_message", **answer))["metadata"]["anet.deduplicated"]
    assert "[task_ended]" in await mine.refusal("send_message", task_id=task_id, text="More.")


async def test_a_held_task_outlasts_the_wait_and_no_tool_shows_it(mine, his, desk, bob, me):
    await bob.daemon.change_inbound("desk", InboundChange(policy="approve"))
    words = {"text": "SECRET", "files": [file("SECRET", b"x")], "message_id": "SECRET"}
    held = await mine("send_message", to=desk, timeout_seconds=1, **words)
    assert state(held) == "SUBMITTED"
    assert held["metadata"]["anet.wait"] == "timed_out"
    assert held["metadata"]["anet.inbound"] == "pending_approval"

    [waiting] = (await his("inbound_pending"))["pending"]
    assert (waiting["interaction_id"], waiting["requester"]) == (held["id"], me)
    assert (waiting["bytes"], waiting["attachments"]) == (6, 1) and "SECRET" not in his.text
    assert waiting["request_cid"] == held["metadata"]["anet.request_cid"]
    for tool in ("get_task", "wait_task", "cancel_task"):
        assert "[task_not_found]" in await his.refusal(tool, task_id=held["id"])
    for tool in ("reply_task", "send_message"):
        assert "[task_not_found]" in await his.refusal(tool, task_id=held["id"], text="Hi.")
    assert (await his("list_tasks"))["totalSize"] == 0
    assert "SECRET" not in json.dumps(await his("audit"))

    following = asyncio.create_task(mine("wait_task", task_id=held["id"]))
    await bob.hub.approve(held["id"])
    await his("reply_task", task_id=held["id"], text="Done.", state="completed")
    done = await following
    assert (state(done), done["metadata"]["anet.trust"]) == ("COMPLETED", "approved")


async def test_a_follow_up_that_is_held_stays_hidden_once_rejected(mine, his, desk, bob):
    sent = await mine("send_message", to=desk, text="Harmless.", return_immediately=True)
    await his("reply_task", task_id=sent["id"], text="Go on?")
    await bob.daemon.change_inbound("desk", InboundChange(policy="approve"))
    await mine("send_message", task_id=sent["id"], text="SECRET", return_immediately=True)
    assert (await his("inbound_pending"))["pending"][0]["followups"] == 1
    assert (await his("list_tasks"))["tasks"] == []
    await bob.hub.reject(sent["id"])
    assert "[task_not_found]" in await his.refusal("get_task", task_id=sent["id"])


async def test_a_task_that_is_turned_away_is_a_rejected_task(mine, publish, bob):
    task = await mine("send_message", to=await publish("shut", policy="closed"), text="Hello?")
    assert (state(task), task["metadata"]["anet.reason"]) == ("REJECTED", "not_accepting")
    assert "ask its owner" in task["status"]["message"]["parts"][0]["text"]
    hidden = await bob.create_node(alias="hidden", runtime="echo")
    assert "[node_not_found]" in await mine.refusal("send_message", to=hidden.aid, text="Hello?")


async def test_tasks_are_listed_by_latest_change(mine, desk, client):
    async def listed(**wanted):
        page = await mine("list_tasks", **wanted)
        return [t["history"][0]["parts"][0]["text"] for t in page["tasks"]], page

    peer = await client.create_node(alias="peer", runtime="manual")
    first = await mine("send_message", to=desk, text="a", return_immediately=True)
    await mine("send_message", to="peer", text="b", return_immediately=True)
    await client.daemon.send("peer", NewTask(to="me", text="c"))
    await client.hub.send(NewTask(to="peer", text="not mine"))
    canceled = await mine("cancel_task", task_id=first["id"])
    assert state(canceled) == "CANCELED"
    assert await mine("cancel_task", task_id=first["id"]) == canceled

    texts, page = await listed(page_size=2)
    assert (texts, page["totalSize"]) == (["a", "c"], 3)
    texts, page = await listed(page_size=2, page_token=page["nextPageToken"])
    assert (texts, page["totalSize"], page["nextPageToken"]) == (["b"], 3, "")
    for wanted, expected in [
        ({"role": "requester"}, "ab"),
        ({"role": "provider"}, "c"),
        ({"peer": peer.aid}, "cb"),
        ({"peer": desk}, "a"),
        ({"state": "submitted"}, "cb"),
        ({"state": "working"}, ""),
        ({"context_id": first["contextId"]}, "a"),
    ]:
        texts, page = await listed(**wanted)
        assert (texts, page["totalSize"]) == ([*expected], len(expected)), wanted
    assert "[invalid_input]" in await mine.refusal("list_tasks", page_token="nonsense")


async def test_a_large_result_points_to_the_commands(mine, his, desk):
    sent = await mine("send_message", to=desk, text="Lots.", return_immediately=True)
    files = [file("big", b"x" * 30_000)]
    await his("reply_task", task_id=sent["id"], text="é" * 99_000, files=files, state="completed")
    task = await mine("get_task", task_id=sent["id"])
    text, attached = task["artifacts"][0]["parts"]
    assert f"`anet task get {sent['id']} --full`" in text["text"] and "198,000" in text["text"]
    assert f"`anet pull {sent['id']}`" in attached["text"]
    assert task["metadata"]["anet.truncated"]
    assert task["metadata"]["anet.receipt_verified"] == "verified"
    assert "artifacts" not in (await mine("list_tasks"))["tasks"][0]
    assert (await mine("list_tasks", include_artifacts=True))["tasks"] == [task]


async def test_a_refused_message_leaves_no_uploads(mine, publish, client):
    said = {"to": await publish("parrot"), "text": "Hi.", "message_id": "m"}
    await mine("send_message", **said)
    said["files"] = [file("a.bin", b"unused")]
    nobody = await mine.refusal("send_message", **said | {"to": "nobody"})
    assert "[node_not_found]" in nobody and "list_agents" in nobody and "`anet" not in nobody
    assert "[message_id_reused]" in await mine.refusal("send_message", **said)
    assert (await client.hub.accounts.clear_uploads()).files == 0
