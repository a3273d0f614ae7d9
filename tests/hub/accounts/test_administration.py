"""Disabling and deleting accounts, and whose an AID is."""

import asyncio
import contextlib

import pytest

from hub.protocol.accounts.models import AuditFilter, Login, NewInvite, NewUser
from hub.protocol.messages import MessageFilter, NewMessage
from hub.protocol.schedules import NewSchedule
from hub.protocol.tasks.models import TaskFilter
from hub.protocol.tasks.work import Claim, Outcome, new_run_token
from hub.store.accounts.removal import AccountRemoval
from tests.support.hub import PASSWORD, refused, send
from tests.support.payments import funds, grant

SAM = Login(username="sam", password=PASSWORD)


@pytest.fixture
async def sam(hub):
    return await hub.user("sam", "member")


async def open_node(hub, alias, owner=None):
    node = await hub.node(alias, owner)
    await node.publish(policy="open")
    return node


async def enrol(client, node, alias="again"):
    network_id = (await client.whoami()).network_id
    await client.register_node(node.identity.registration(alias, network_id))


async def test_disabling_ends_every_way_in_at_once_and_can_be_undone(hub, sam):
    node, network_id = await hub.node("his", sam), (await sam.whoami()).network_id
    code = await sam.accounts.create_invite(network_id, NewInvite(machine=True))
    task, (run_token, key) = await send(sam, "his"), new_run_token()
    attempt = (await node.link.inbox(1)).assignments[0].attempt
    await node.link.start(Claim(attempt=attempt, key=key))
    async with contextlib.aclosing(node.link.signals()) as signals, asyncio.timeout(20):
        await anext(signals)
        await hub.admin.accounts.disable("sam")
        assert all([signal.kind == "inbox" async for signal in signals])
    for way_in in (sam.whoami(), sam.accounts.login(SAM)):
        with refused("account_disabled"):
            await way_in
    with refused("unauthorized", "is disabled"):
        await node.link.inbox(1)
    with refused("unauthorized"):
        await hub.client(run_token).task(task.id)
    with refused("invite_invalid"):
        await hub.client("").accounts.add_machine(code, "laptop")

    await hub.admin.accounts.enable("sam")
    await node.link.finish(Outcome(attempt=attempt, result="kept"))
    assert (await sam.task(task.id)).result == "kept"
    await sam.accounts.login(SAM)


async def test_a_disabled_accounts_schedules_and_queued_tasks_do_not_run(hub, sam, database):
    node = await open_node(hub, "shop")
    queued = await send(sam, "shop")
    await sam.add_schedule(NewSchedule(to="shop", text="again", every=3600))
    await hub.admin.accounts.disable("sam")
    database.execute("UPDATE schedules SET next_at = created_at")
    await hub.services.schedules.fire_due()
    with refused("task_ended"):
        await node.take()
    (task,) = (await hub.admin.tasks(TaskFilter())).tasks
    assert (task.id, task.reason) == (queued.id, "account_disabled")
    assert database.select("SELECT last_outcome FROM schedules") == [("refused",)]


async def test_the_last_admin_stays(hub):
    for removal in (hub.admin.accounts.disable, hub.admin.accounts.delete):
        with refused("wrong_state", "last admin"):
            await removal("admin")
    with refused("not_found", "anet hub admin users"):
        await hub.admin.accounts.delete("nobody")
    await hub.admin.whoami()


async def test_deleting_frees_what_they_stored_and_keeps_what_others_did(hub, sam, database):
    shop, his = await open_node(hub, "shop"), await open_node(hub, "his", sam)
    await open_node(hub, "helper")
    await grant(hub.admin, "his", 7)
    shared = await hub.admin.attach("shared", b"both have it")
    mine = await send(hub.admin, "his", "mine", files=[shared])
    await his.complete("his answer")
    waiting = await send(hub.admin, "his", "still waiting")
    parent = await send(sam, "shop", "secret parent")
    part = await send(hub.admin, "helper", "my part", parent_id=parent.id)
    await shop.complete("secret result")
    files = [await sam.attach("a", b"secret file"), await sam.attach("b", b"both have it")]
    alone = await send(sam, "shop", "secret and open", files=files)
    await sam.attach("c", b"secret upload")
    await sam.send_message(NewMessage(to="shop", text="secret message"))
    await sam.add_schedule(NewSchedule(to="shop", text="secret schedule", every=3600))
    await hub.services.search.index_backlog()
    logged = (await hub.admin.accounts.audit_log(AuditFilter(limit=200))).logs

    await hub.admin.accounts.delete("sam")

    await hub.services.search.index_backlog()
    assert "secret" not in str(database.contents(database.tables()))
    assert database.select("SELECT cid FROM file_contents") == [(shared.cid,)]
    assert (await hub.admin.task(mine.id)).result == "his answer"
    assert await hub.admin.connection.download(mine.id, shared.cid) == b"both have it"
    assert (await hub.admin.task(waiting.id)).reason == "node_deleted"
    assert (await hub.admin.task(part.id)).text == "my part"
    assert (await hub.admin.task(parent.id)).sender_user == "sam (deleted)"
    with refused("task_not_found"):
        await hub.admin.task(alone.id)
    assert not (await hub.admin.messages(MessageFilter())).messages
    assert sorted(int(n) for (n,) in database.select("SELECT balance FROM balances")) == [-7, 7]
    latest, _, *earlier = (await hub.admin.accounts.audit_log(AuditFilter(limit=200))).logs
    assert (latest.action, latest.detail, earlier) == ("account_deleted", "sam", logged)
    with refused("unauthorized"):
        await sam.whoami()
    with refused("bad_login"):
        await sam.accounts.login(SAM)
    assert [a.username for a in (await hub.admin.accounts.all()).accounts] == ["admin"]


async def test_a_task_that_stays_for_its_parts_keeps_no_quote_of_its_content(hub, sam, database):
    shop = await open_node(hub, "shop")
    parent = await send(sam, "shop")
    await send(hub.admin, "shop", "my part", parent_id=parent.id)
    attempt = (await shop.take()).attempt
    await shop.link.finish(Outcome(attempt=attempt, reason="backend_failed", detail="secret"))
    await hub.admin.accounts.delete("sam")
    assert "secret" not in str(database.contents(database.tables()))
    assert (await hub.admin.task(parent.id)).reason == "backend_failed"


async def test_a_deletion_that_is_overtaken_by_its_repeat_spares_new_tasks(hub, sam, monkeypatch):
    """SQLite gives the numbers of removed tasks to new ones."""
    await open_node(hub, "shop")
    await send(sam, "shop")
    end_tasks, later = AccountRemoval.end_tasks, []

    async def overtaken(*arguments):
        monkeypatch.setattr(AccountRemoval, "end_tasks", end_tasks)
        await hub.admin.accounts.delete("sam")
        later.append(await send(hub.admin, "shop", "mine"))
        await end_tasks(*arguments)

    monkeypatch.setattr(AccountRemoval, "end_tasks", overtaken)
    await hub.admin.accounts.delete("sam")
    task = await hub.admin.task(later[0].id)
    assert (task.state, task.text) == ("queued", "mine")


@pytest.mark.parametrize(("role", "heir"), [("admin", "kim"), ("member", "admin")])
async def test_a_network_with_other_members_outlives_its_owner(hub, role, heir):
    owner = await hub.user("owner")
    network_id = (await owner.whoami()).network_id
    code = await owner.accounts.create_invite(network_id, NewInvite(role=role))
    new = NewUser(username="kim", password=PASSWORD, invite_code=code)
    kim = hub.client((await owner.accounts.register(new)).token, network_id)
    node = await hub.node("hers", kim)
    task = await send(kim, "hers")
    await hub.admin.accounts.delete("owner")
    await node.complete()
    assert (await kim.task(task.id)).result == "done"
    members = await (kim if heir == "kim" else hub.admin).accounts.members(network_id)
    assert [member.username for member in members if member.role == "owner"] == [heir]


async def test_a_deleted_nodes_aid_stays_its_owners(hub, sam):
    node, eve = await hub.node("his", sam), await hub.user("eve")
    await grant(hub.admin, "his", 9)
    await hub.admin.delete_node("his")
    with refused("aid_taken", f"assign-aid {node.aid}"):
        await enrol(eve, node)
    await enrol(sam, node)
    assert await funds(sam, "again") == (9, 0)
    with refused("wrong_state", "has a node"):
        await hub.admin.accounts.assign_aid(node.aid, "eve")
    with refused("aid_taken"):
        await enrol(eve, node)


async def test_a_deleted_accounts_aid_goes_to_a_namesake_only_from_the_admin(hub, sam):
    node = await hub.node("his", sam)
    await grant(hub.admin, "his", 9)
    await hub.admin.accounts.delete("sam")
    namesake = await hub.user("sam")
    with refused("aid_taken"):
        await enrol(namesake, node)
    await hub.admin.accounts.assign_aid(node.aid, "sam")
    await enrol(namesake, node)
    assert await funds(namesake, "again") == (9, 0)
