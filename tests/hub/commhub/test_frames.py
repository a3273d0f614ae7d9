"""`GET /events/:alias`. `Frames.next` checks the framing of each frame that it reads."""

from hub.api import sse
from tests.hub.wire import has
from tests.support.waiting import eventually


async def test_a_worker_is_told_of_all_that_reaches_its_inbox(admin, network):
    worker = await admin.worker("助手 é/1%")
    async with worker.events() as frames:
        connected = {"type": "connected", "session": worker.alias, "network_id": network}
        assert await frames.next() == connected
        await admin.send(worker.alias, priority="high")
        new_task = {"type": "new_task", "inbox_count": 1, "priority": "high", "from": "admin"}
        assert await frames.next() == new_task
        sent = await admin.ok("send_message", alias=worker.alias, message="a\r\nb")
        message = has(await frames.next(), "from", type="new_message", message="a\r\nb")
        has(message, message_id=sent["message_id"], inbox_count=2)
        await admin.ok("broadcast", message="all")
        assert await frames.next() == {"type": "broadcast", "inbox_count": 3}
        await worker.report("working", progress=5, host={"ip": "10.0.0.1"}, process_telemetry={})
        update = has(await frames.next(), "process_telemetry", type="status_update", progress=5)
        has(update, alias=worker.alias, status="working")
        has(update["host"], ip="10.0.0.1")


async def test_a_node_and_a_person_hear_their_own_replies(admin, worker, network):
    boss = await admin.worker("boss")
    async with boss.events() as to_boss, admin.events(network_id=network) as to_admin:
        for sender, frames, status in [(boss, to_boss, "failed"), (admin, to_admin, "replied")]:
            has(await frames.next(), type="connected", session=sender.alias)
            task_id = await sender.send("w")
            sent = await worker.ok("send_reply", in_reply_to=task_id, text="x", status=status)
            assert await frames.next() == {
                "type": "new_reply",
                "from": "w",
                "message_id": sent["message_id"],
                "in_reply_to": task_id,
                "status": status,
                "inbox_count": 1,
            }


async def test_a_child_that_outlives_its_parent_is_chained(admin, worker):
    boss, helper = await admin.worker("boss"), await admin.worker("helper")
    parent = await boss.send("w")
    child = await worker.send("helper", parent_task_id=parent)
    await worker.ok("send_reply", in_reply_to=parent, text="I have asked")
    async with boss.events() as frames:
        await frames.next()
        await helper.ok("send_reply", in_reply_to=child, text="42")
        chained = has(await frames.next(), type="chained_reply", child_alias="helper")
        has(chained, parent_task_id=parent, child_task_id=child)
    assert [row["content"] for row in await boss.inbox()] == ["I have asked", "42"]
    has(await boss.task(parent), result="I have asked")


async def test_the_node_and_each_member_hear_of_a_rename_and_a_deletion(admin, person, network):
    worker, bob = await admin.worker("w", node_id="n_mine"), await person("bob", "viewer")
    async with worker.events() as to_node, bob.events(network_id=network) as to_bob:
        await to_node.next(), await to_bob.next()
        names = {"old_alias": "w", "new_alias": "v"}
        txn = (await admin.post("/api/node-rename/prepare", network_id=network, **names))["txn_id"]
        await admin.post("/api/node-rename/commit", txn_id=txn)
        await admin.expect(200, "DELETE", "/api/nodes/v")
        node = {"alias": "v", "network_id": network, "node_id": "n_mine"}
        for frames in (to_node, to_bob):
            frame = has(await frames.next(), type="node.renamed", event="node.renamed", **node)
            has(frame, txn_id=txn)
            has(frame["data"], "surfaces_updated node_id", history_policy="preserve", **names)
            has(await frames.next(), "node_name", type="node_deleted", **node)
        assert await to_node.rest() == ""


async def test_nobody_follows_an_alias_that_is_not_theirs(admin, worker, person, network):
    other, bob = await admin.worker("other"), await person("bob", "admin")
    for follower, alias in [(other, "w"), (bob, "w"), (bob, "admin"), (await person("sam"), "w")]:
        await follower.expect(403, "GET", f"/events/{alias}", network_id=network)


async def test_a_closed_stream_shows_at_once_and_a_silent_one_in_ten_minutes(hub, admin, worker):
    async def offline():
        return (await admin.get("/api/status"))["summary"]["offline"]

    async with worker.events() as frames:
        await frames.next()
    await eventually(offline)
    async with worker.events() as frames:
        await frames.next()
        hub.clock.seconds += 599
        await hub.services.presences.drop_silent()
        assert not await offline()
        hub.clock.seconds += 2
        await hub.services.presences.drop_silent()
        await frames.rest()
        assert await offline()


async def test_a_quiet_stream_is_kept_alive(worker, monkeypatch):
    monkeypatch.setattr(sse, "KEEPALIVE_SECONDS", 0.01)
    async with worker.events() as frames:
        assert ": keepalive" in [await frames.raw(), await frames.raw()]
