"""Storage quotas: what is counted, to whom, and what happens past them."""

import asyncio
import os
import time

import pytest

from hub.protocol.accounts.models import NetworkChange, NewInvite, NewToken, NewUser
from hub.protocol.accounts.storage import quota_in, size_text
from hub.protocol.approvals import Question, ToolUse
from hub.protocol.messages import NewMessage
from hub.protocol.prune import PruneOrder
from hub.protocol.schedules import NewSchedule
from hub.protocol.tasks.work import Outcome
from hub.store.accounts import quotas
from tests.hub.wire import Wire
from tests.support.hub import PASSWORD, TestHub, refused, send

KB = 1024
TEXT = "x" * 100 * KB


@pytest.fixture
async def sam(hub):
    """A member whose quota is 256 KiB."""
    sam = await hub.user("sam", "member")
    await hub.admin.accounts.set_quota("sam", 256 * KB)
    return sam


@pytest.fixture
async def shop(hub):
    """The admin's node, which takes anyone's work."""
    node = await hub.node("shop")
    await node.publish(policy="open")
    return node


async def used(client):
    """To the nearest 100 KiB."""
    return round((await client.accounts.own()).used / len(TEXT))


async def prune_all(hub):
    order = PruneOrder(older_than=0)
    while cursor := (await hub.admin.prune(order)).next_cursor:
        order = order.model_copy(update={"cursor": cursor})


async def test_a_new_account_has_a_quota_and_the_admin_has_none(hub):
    eve = await hub.user("eve")
    assert (await eve.accounts.own()).quota == 2 * 1024**3
    await hub.admin.accounts.set_default_quota(5)
    assert [a.quota for a in (await hub.admin.accounts.all()).accounts] == [None, 5]
    assert (await hub.admin.accounts.set_quota("EVE", "none")).quota is None
    assert (await hub.admin.accounts.set_quota("eve", "default")).quota == 5


async def test_past_the_quota_new_work_is_refused_and_reading_goes_on(hub, sam, shop):
    first = await send(sam, "shop", TEXT, message_id="m")
    await send(sam, "shop", TEXT)
    for attempt in (
        send(sam, "shop", TEXT),
        sam.attach("a", TEXT.encode()),
        sam.send_message(NewMessage(to="shop", text=TEXT)),
    ):
        with refused("quota_exceeded", "anet hub admin quota"):
            await attempt
    await hub.admin.accounts.set_quota("sam", 0)
    assert (await send(sam, "shop", TEXT, message_id="m")).id == first.id
    assert (await sam.task(first.id)).text == TEXT
    await sam.cancel(first.id)
    with refused("quota_exceeded"):
        await sam.retry(first.id)
    with refused("quota_exceeded"):
        await sam.add_schedule(NewSchedule(to="shop", text="again", every=3600))
    await send(hub.admin, "shop", TEXT)


async def test_an_accounts_nodes_and_tokens_draw_on_its_quota(hub, sam, shop):
    node = hub.client((await hub.node("his", sam)).token)
    _, token = await sam.accounts.create_token(NewToken())
    await send(node, "shop", TEXT)
    await send(hub.client(token), "shop", TEXT)
    with refused("quota_exceeded"):
        await send(node, "shop", TEXT)


async def test_a_result_is_charged_to_who_asked_for_it_and_pruning_gives_it_back(hub, sam, shop):
    await hub.admin.accounts.set_quota("sam", "none")
    await send(sam, "shop", TEXT, files=[await sam.attach("in", TEXT.encode())])
    attempt = (await shop.take()).attempt
    file = await hub.client(shop.token).attach("out", os.urandom(len(TEXT)))
    await shop.link.finish(Outcome(attempt=attempt, result=TEXT, files=[file]))
    assert (await used(sam), await used(hub.admin)) == (4, 0)
    await prune_all(hub)
    assert (await used(sam), await used(hub.admin)) == (0, 0)


async def test_a_node_cannot_use_up_a_senders_quota_by_what_it_repeats(hub, sam, shop):
    task = await send(sam, "shop")
    await shop.fail()
    await hub.admin.retry(task.id)
    attempt = (await shop.take()).attempt
    use = ToolUse(tool="Edit", kind="edit", subjects=["a"], detail=TEXT)
    await shop.link.ask(Question(id="q", attempt=attempt, use=use))
    await shop.link.finish(Outcome(attempt=attempt, reason="paused", partial_output=TEXT))
    await shop.complete(TEXT)
    assert (await used(sam), await used(hub.admin)) == (0, 3)


async def test_running_work_keeps_its_result_and_queued_work_does_not_start(hub, sam, shop):
    tasks = [await send(sam, "shop") for _ in range(3)]
    attempts = [(await shop.take()).attempt for _ in range(2)]
    for attempt in attempts:
        await shop.link.finish(Outcome(attempt=attempt, result=TEXT * 3))
    with refused("task_ended"):
        await shop.take()
    ended = [await sam.task(task.id) for task in tasks]
    assert [task.result for task in ended] == [TEXT * 3, TEXT * 3, None]
    assert (ended[2].state, ended[2].reason) == ("failed", "quota_exceeded")
    await hub.admin.accounts.set_quota("sam", "default")
    await sam.retry(tasks[2].id)
    await shop.complete()


async def test_starting_everything_at_once_is_no_way_round_it(hub, sam, monkeypatch):
    monkeypatch.setattr(quotas, "_LEAST_OVERDRAFT", 0)
    node = await hub.node("his", sam)
    await asyncio.gather(*(send(sam, "his") for _ in range(3)))
    outcomes = [Outcome(attempt=(await node.take()).attempt, result=TEXT * 3) for _ in range(3)]
    await node.link.finish(outcomes[0])
    await node.link.finish(outcomes[1])
    with refused("quota_exceeded", "far past its quota"):
        await node.link.finish(outcomes[2])
    with refused("quota_exceeded"):
        await sam.accounts.create_token(NewToken())
    await hub.admin.accounts.set_quota("sam", "none")
    await node.link.finish(outcomes[2])
    assert (await sam.task(outcomes[2].attempt.task_id)).result == TEXT * 3


async def test_an_account_far_past_its_quota_can_still_take_access_away(hub, monkeypatch):
    monkeypatch.setattr(quotas, "_LEAST_OVERDRAFT", 0)
    owner, kim = (await hub.user("owner")).accounts, await hub.user("kim")
    (network,), kim_id = await owner.networks(), (await kim.whoami()).user_id
    network_id = network.network_id
    await kim.accounts.join_network(await owner.create_invite(network_id, NewInvite(role="admin")))
    await owner.change_network(network_id, NetworkChange(open_content=True))
    await hub.admin.accounts.set_quota("owner", 0)
    await owner.set_role(network_id, kim_id, "viewer")
    await owner.change_network(network_id, NetworkChange(open_content=False))
    assert {member.role for member in await owner.members(network_id)} == {"owner", "viewer"}
    assert not (await owner.networks())[0].open_content
    with refused("quota_exceeded"):
        await owner.create_invite(network_id, NewInvite())


async def test_a_workers_reports_of_its_own_work_count(hub, sam, monkeypatch):
    monkeypatch.setattr(quotas, "_LEAST_OVERDRAFT", 0)
    worker = await Wire.of(sam).worker("w")
    report = {"alias": "w", "task": "my own idea", "result": TEXT * 6}
    await worker.ok("report_completion", **report)
    assert await used(sam) == 6
    assert (await worker.tool("report_completion", **report))["reason"] == "quota_exceeded"
    await prune_all(hub)
    assert await used(sam) == 0


async def test_a_refused_send_leaves_its_files_unused_and_clearing_frees_them(hub, sam, database):
    await hub.node("closed")
    file = await sam.attach("a", TEXT.encode())
    await hub.admin.attach("the same", TEXT.encode())
    with refused("quota_exceeded"):
        await send(sam, "closed", TEXT * 2, files=[file])
    assert await used(sam) == 1
    assert (await sam.accounts.clear_uploads()).size == len(TEXT)
    assert (await used(sam), len(database.select("SELECT cid FROM files"))) == (0, 1)
    await hub.admin.accounts.clear_uploads()
    assert not database.select("SELECT cid FROM file_contents")


async def test_clearing_spares_a_result_on_its_way_and_another_sends_file(hub, shop):
    task = await send(hub.admin, "shop")
    attempt = (await shop.take()).attempt
    result = await hub.client(shop.token).attach("out", b"made")
    assert (await hub.admin.accounts.clear_uploads()).files == 0
    await shop.link.finish(Outcome(attempt=attempt, result="done", files=[result]))
    assert await hub.admin.connection.download(task.id, result.cid) == b"made"
    file, _ = [await hub.admin.attach("in", b"twice") for _ in range(2)]
    await hub.admin.accounts.clear_uploads([file.cid])
    await send(hub.admin, "shop", files=[file])


async def test_inviting_oneself_is_no_way_to_get_more_room(place, monkeypatch):
    monkeypatch.setattr("hub.services.accounts.users.MOST_SPONSORED", 2)
    async with TestHub.open(place, invite_only=True) as hub:

        async def invited_by(client, name):
            own = (await client.accounts.networks())[-1].network_id
            code = await client.accounts.create_invite(own, NewInvite())
            new = NewUser(username=name, password=PASSWORD, invite_code=code)
            return hub.client((await client.accounts.register(new)).token)

        second = await invited_by(await invited_by(await hub.user("sam", "member"), "s1"), "s2")
        with refused("permission_denied", "invite from the hub's admin"):
            await invited_by(second, "s3")
        accounts = (await hub.admin.accounts.all()).accounts
        assert [account.sponsor for account in accounts] == [None, None, "sam", "sam"]


async def test_of_a_nodes_old_changes_only_the_latest_event_is_kept(hub, database, monkeypatch):
    node = await hub.node("restless")
    for published in (True, False, True):
        await node.publish(published)
    task = await send(hub.admin, "restless")
    await node.complete()
    whole = await hub.admin.task(task.id)
    monkeypatch.setattr("hub.services.events.stream.earliest_now", lambda: time.time() + 7200)
    await hub.services.events.drop_superseded()
    assert len(database.select("SELECT seq FROM events WHERE kind = 'node'")) == 1
    assert await hub.admin.task(task.id) == whole


def test_sizes_are_read_and_written_in_powers_of_1024():
    typed = ["500M", "1.5 GiB", "2gb", "0", "None", "default"]
    assert [*map(quota_in, typed)] == [500 << 20, 3 << 29, 2 << 30, 0, "none", "default"]
    assert [*map(size_text, (0, 1023, 1024, 3 << 29))] == ["0 B", "1023 B", "1 KiB", "1.5 GiB"]
    for wrong in ("", "10", "-1G", "1e9G", "９G", "lots"):
        with refused("invalid_input", "500M"):
            quota_in(wrong)
