"""Each tool's result, and each error that CommHub's clients know by name."""

import asyncio
import json

from hub.protocol import limits
from tests.hub.commhub.shapes import COMPLETION, SESSION, TASK
from tests.hub.wire import NO_TASK, STAMP, UUID, Wire, has


async def test_report_status_keeps_what_a_later_report_leaves_out(admin, worker):
    await admin.send("w")
    first = await worker.report(
        "blocked",
        output="x" * 5_000,
        agent="agent-node:codex-1",
        node_id="n_mine",
        host={"hostname": "box", "cpu_cores": 4},
        process_telemetry={"rss": 2**21},
    )
    has(first, resume_id="run-1", alias="w", inbox_count=1)
    await worker.report("waiting_input", progress=40)
    found = await admin.ok("get_session_status", alias="w")
    has(found, inbox_pending=1, recent_completions=[])
    session = has(found["session"], SESSION, status="waiting_input", progress=40, node_id="n_mine")
    has(session, output="x" * 4_000, runtime="codex-sdk", hostname="box", cpu_cores=4)
    has(session, process_rss_bytes=2**21, process_rss_mb=2)
    assert STAMP.fullmatch(session["last_seen_at"])
    has(await admin.ok("get_session_status", alias="nobody"), session=None)


async def test_only_its_own_node_token_reports_for_a_node(admin, worker):
    await admin.worker("other")
    report = {"resume_id": "r", "status": "idle"}
    has(await admin.tool("report_status", alias="w", **report), error="network_token_required")
    for alias in ("other", "free"):
        refusal = await worker.tool("report_status", alias=alias, **report)
        has(refusal, ok=False, error="alias_identity_mismatch")
    has(await worker.tool("get_inbox", alias="other"), error="alias_identity_mismatch")


async def test_get_all_status_filters_its_list_but_not_its_summary(admin, worker):
    await (await admin.worker("busy")).report("working", server="s1")
    await admin.worker("never seen", online=False)
    for wanted in ({"filter_status": "working"}, {"filter_server": "s1"}):
        found = await worker.ok("get_all_status", **wanted)
        assert [session["alias"] for session in found["sessions"]] == ["busy"]
        has(found, summary=[{"status": "idle", "count": 1}, {"status": "working", "count": 1}])


async def test_a_task_goes_from_delivered_to_replied(admin, worker):
    sender = await admin.worker("boss", node_id="n_boss")
    sent = await sender.ok("send_task", alias="w", task="sum", context="c", meta={"a": [1]})
    task_id = has(sent, session_status="idle")["message_id"]
    assert UUID.fullmatch(task_id)
    task = has(await sender.task(task_id), TASK, status="delivered", content="sum", result=None)
    has(task, from_name="boss", from_node_id="n_boss", to_name="w", meta_json='{"a": [1]}')
    has(task, requires_response="reply", scope="single", priority="normal")
    assert STAMP.fullmatch(task["expires_at"])

    (row,) = await worker.inbox()
    has(row, "created_at network_id meta_json", id=task_id, task_id=task_id, type="task")
    has(row, content="sum", context="c", from_session="boss", meta={"a": [1]}, priority="normal")
    has(await worker.ok("send_ack", task_id=task_id), task_id=task_id, updated=1)
    has(await worker.tool("send_ack", task_id=task_id), ok=False, updated=0)
    assert await worker.inbox() == [] and await sender.status(task_id) == "acked"
    await worker.report("working", task="sum")
    assert await sender.status(task_id) == "running"

    replied = await worker.ok("send_reply", task_id=task_id, text="3")
    has(replied, session_status="idle")
    has(await sender.task(task_id), status="replied", result="3")
    (reply,) = await sender.inbox()
    has(reply, id=replied["message_id"], type="reply", content="3", from_session="w")


async def test_the_inbox_is_by_priority_then_by_age(admin, worker):
    await admin.send("w", "1", priority="low")
    has(await admin.ok("send_message", alias="w", message="2"), "message_id session_status")
    await admin.send("w", "3")
    await admin.send("w", "4", priority="high")
    rows = await worker.inbox()
    assert [row["content"] for row in rows] == ["4", "2", "3", "1"]
    await worker.ack(has(rows[1], type="message")["id"])
    assert [row["content"] for row in await worker.inbox(limit=2)] == ["4", "3"]


async def test_an_item_is_acknowledged_only_by_its_node(admin, worker):
    other = await admin.worker("other")
    message = await admin.ok("send_message", alias="w", message="hello")
    for message_id in (await admin.send("w"), message["message_id"], NO_TASK):
        refusal = await other.tool("ack_inbox", alias="other", message_id=message_id)
        has(refusal, ok=False, error="message not found or not yours")
    assert len(await worker.inbox()) == 2


async def test_report_completion_ends_the_task_that_it_names(admin, worker):
    by_id, by_text = await admin.send("w", "one"), await admin.send("w", "two")
    await worker.report("working")
    for named in (by_id, "two", "no task of the hub's"):
        done = await worker.ok(
            "report_completion", alias="w", task=named, result="r" * 5_000, artifacts=["é"], score=9
        )
    for task_id in (by_id, by_text):
        has(await admin.task(task_id), status="replied", result="r" * 5_000)
    newest, _ = (await admin.ok("get_completions", alias="w", limit=2))["completions"]
    has(newest, COMPLETION, id=done["completion_id"], session_name="w", score=9)
    assert json.loads(newest["artifacts"]) == ["é"]
    found = await admin.ok("get_session_status", alias="w")
    assert found["session"]["status"] == "idle" and len(found["recent_completions"]) == 3
    for since, count in [("2000-01-01 00:00:00", 3), ("2999-01-01T00:00:00Z", 0)]:
        assert len((await admin.ok("get_completions", since=since))["completions"]) == count


async def test_list_tasks_filters_its_list_but_not_its_stats(admin, worker):
    boss = await admin.worker("boss", node_id="n_boss")
    first, second = await boss.send("w"), await admin.send("w")
    third = await admin.send("boss")
    await worker.ack(second)
    for wanted, ids in [
        ({}, [third, second, first]),
        ({"limit": 1}, [third]),
        ({"alias": "w"}, [second, first]),
        ({"to_name": "boss"}, [third]),
        ({"status": "acked"}, [second]),
        ({"status": "created"}, []),
        ({"from_name": "admin", "alias": "w"}, [second]),
        ({"from_node_id": "n_boss"}, [first]),
        ({"from_node_id": "n_boss", "from_name": "admin"}, []),
        ({"alias": "nobody"}, []),
    ]:
        found = await admin.ok("list_tasks", **wanted)
        assert [task["task_id"] for task in found["tasks"]] == ids, wanted
        stats = [{"status": "acked", "count": 1}, {"status": "delivered", "count": 2}]
        has(found, count=len(ids), stats=stats)
    for wanted, ids in [
        ({}, [third, first]),
        ({"alias": "w"}, [first]),
        ({"alias": "boss"}, [third]),
        ({"from_name": "boss"}, [first]),
        ({"from_name": "admin"}, [third]),
    ]:
        assert [t["task_id"] for t in (await boss.ok("list_tasks", **wanted))["tasks"]] == ids


async def test_cancel_retry_and_reassign(admin, worker, database):
    await admin.worker("other")
    task = {"task_id": await admin.send("w", ttl_seconds=60)}
    has(await admin.tool("retry_task", **task), error="task status is delivered, not retryable")
    has(await admin.ok("cancel_task", reason="no need", **task), cancelled=True, **task)
    has(await admin.task(**task), status="cancelled", result="no need")
    assert await worker.inbox() == []
    has(await admin.tool("cancel_task", **task), ok=False, cancelled=False)
    refusal = await admin.tool("reassign_task", new_alias="other", **task)
    has(refusal, error="task is terminal (cancelled)")

    has(await admin.ok("retry_task", **task), retried_to="w", **task)
    has(await admin.task(**task), status="delivered", result=None, completed_at=None)
    assert database.select("SELECT round(expires_at - updated_at) FROM tasks")[0] == (3600,)
    has(await admin.tool("reassign_task", new_alias="nobody", **task), error="alias_not_found")
    moved = await admin.ok("reassign_task", new_alias="other", **task)
    has(moved, reassigned_from="w", reassigned_to="other", **task)
    for name in ("get_task", "retry_task", "reassign_task", "cancel_task", "send_ack"):
        has(await admin.tool(name, task_id=NO_TASK, new_alias="w"), error="task not found")


async def test_an_expired_task_leaves_the_inbox(hub, admin, worker, database):
    unfetched, fetched = await admin.send("w", "one"), await admin.send("w", "two")
    await worker.ack(fetched)
    database.execute("UPDATE tasks SET expires_at = 1")
    assert await worker.inbox() == []
    await hub.services.deadlines.expire_unfetched()
    assert [await admin.status(task) for task in (unfetched, fetched)] == ["expired", "acked"]


async def test_a_broadcast_is_a_task_for_each_session(admin, worker):
    away = await admin.worker("away", server="s1")
    await away.report("offline")
    sent = has(await admin.ok("broadcast", message="all"), recipients=2)
    has((await away.inbox())[0], type="broadcast", content="all")
    has(await admin.task(sent["message_ids"][0]), scope="broadcast")
    has(await admin.ok("broadcast", message="all", filter_server="s1"), recipients=1)
    has(await admin.ok("broadcast", message="all", filter_status="idle"), recipients=1)
    has(await worker.ok("broadcast", message="not to myself"), recipients=1)


async def test_a_send_to_an_unknown_or_absent_node(admin, worker, database):
    await (await admin.worker("away")).report("offline")
    database.execute("UPDATE nodes SET last_seen_at = last_seen_at - 301 WHERE alias = 'w'")
    for name in ("send_task", "send_message"):
        text = {"task": "x", "message": "x"}
        refusal = await admin.tool(name, alias="nobody", **text)
        has(refusal, ok=False, error="alias_not_found", alias="nobody", queued=False)
        for alias in ("away", "w"):
            stored = await admin.tool(name, alias=alias, **text)
            has(stored, "message_id session_status", error="alias_offline", ok=False, queued=True)
            assert ("task_id" in stored) == (name == "send_task")
    assert len(await worker.inbox()) == 2


async def test_nobody_speaks_as_someone_else(admin, worker, person):
    bob = await person("bob", "member")
    await bob.worker("bobs")
    for sender, name in [(worker, "bobs"), (worker, "label"), (admin, "bobs"), (admin, "Bob")]:
        refusal = await sender.tool("send_task", alias="w", task="x", from_session=name)
        has(refusal, error="from_session_identity_mismatch", requested_from_session=name)
        has(refusal, token_alias=sender.alias)
    for name in ("cron", "w", "admin"):
        has(await admin.task(await admin.send("w", from_session=name)), from_name=name)


async def test_no_node_takes_the_name_of_another_member(admin, person, network):
    bob = await person("bob", "member")
    await bob.worker("Bob")
    names = {"network_id": network, "node_name": "Admin", "old_alias": "Bob", "new_alias": "Admin"}
    for path in ("/api/auth/node-token", "/api/node-rename/prepare"):
        has(await bob.expect(400, "POST", path, names), error="alias_taken")


async def test_a_write_needs_a_role_and_one_network(admin, worker, person, network):
    viewer, stranger = await person("vera", "viewer"), await person("sam")
    send = {"alias": "w", "task": "x"}
    has(await viewer.tool("send_task", **send), error="permission_denied")
    denied = await stranger.tool("send_task", network_id=network, **send)
    has(denied, error="access denied to requested network")
    second = (await admin.post("/api/networks", name="second"))["network_id"]
    has(await admin.tool("send_task", **send), error="permission_denied")
    await admin.send("w", network_id=network)
    has(await worker.task(await worker.send("w", network_id=second)), network_id=network)
    has(await admin.ok("list_tasks"), count=2)
    has(await admin.ok("list_tasks", network_id=second), count=0)


async def test_a_parent_is_in_the_same_network_or_dropped(admin, worker, person):
    stranger = await person("sam")
    await stranger.worker("w")
    refusal = await admin.tool(
        "send_task", alias="w", task="x", parent_task_id=await stranger.send("w")
    )
    has(refusal, error="cross_network_parent")
    has(await admin.task(await admin.send("w", parent_task_id=NO_TASK)), parent_task_id=None)


async def test_a_reply_to_an_unknown_or_ended_task_is_an_error(admin, worker):
    other, task_id = await admin.worker("other"), await admin.send("w")
    for replier, named in [(worker, NO_TASK), (worker, "x"), (other, task_id)]:
        refusal = await replier.tool("send_reply", in_reply_to=named, text="x")
        has(refusal, ok=False, error="reply_task_not_found", in_reply_to=named, reply_queued=False)
    await worker.ok("send_reply", in_reply_to=task_id, text="it broke", status="failed")
    refusal = await worker.tool("send_reply", in_reply_to=task_id, text="again")
    has(refusal, error="reply_task_terminal", task_status="failed", reply_queued=False)
    has(await admin.task(task_id), status="failed", result="it broke")


async def test_a_reply_that_names_no_task_ends_none(admin, worker):
    boss = await admin.worker("boss")
    task_id = await boss.send("w")
    await worker.ok("send_reply", alias="boss", text="soon")
    has((await boss.inbox())[0], type="reply", content="soon", task_id=None)
    assert await boss.status(task_id) == "delivered"


async def test_the_largest_text_and_result_arrive_whole(admin, worker):
    text, result = "t" * limits.TEXT_BYTES, "r" * limits.RESULT_BYTES
    task_id = await admin.send("w", text)
    assert (await worker.inbox())[0]["content"] == text
    await worker.ok("send_reply", in_reply_to=task_id, text=result)
    assert (await admin.task(task_id))["result"] == result


async def test_meta_that_is_not_json_never_reaches_an_inbox(admin, worker):
    body = {"alias": "w", "task": "x", "meta": [float("nan")]}
    has(await admin.expect(400, "POST", "/api/task", body), error="invalid input")
    assert await worker.inbox() == []


async def test_the_token_from_registering_takes_one_name(nobody):
    registered = await nobody.post("/api/auth/register", username="sam", password="blue kite 4 x")
    worker = Wire(nobody.http, registered["network_token"])
    reports = (worker.tool("report_status", resume_id="r", alias=a, status="idle") for a in "ab")
    refusal, taken = sorted(await asyncio.gather(*reports), key=lambda answer: answer["ok"])
    has(refusal, error="alias_identity_mismatch")
    worker.alias = taken["alias"]
    await Wire(nobody.http, registered["token"]).send(worker.alias)
    assert len(await worker.inbox()) == 1
