"""Access that was taken away after a backup stays away, or the restore lists it."""

import asyncio
import contextlib
import json
import shutil
import sqlite3

import pytest

from hub.client.http import Connection
from hub.client.hub_client import HubClient
from hub.protocol.accounts.models import (
    Login,
    NetworkChange,
    NewInvite,
    NewNetwork,
    NewSendToken,
    NewToken,
    NewUser,
    PasswordChange,
)
from hub.protocol.approvals import Decision
from hub.protocol.errors import AnetError
from hub.protocol.nodes.directory import Listing
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.schedules import NewSchedule
from node.config.folder import NodeFolder
from node.control.models import SkillChange
from node.gateway.grants import Grants
from node.gateway.settings import NewClient
from node.identity.key import Identity
from node.identity.recovery import Protect, Rotate
from node.payments.limits import PolicyChange
from node.runtimes.echo import Echo
from tests.restore.helpers import backed_up, restored, running, running_from
from tests.support.agents import answer, ended
from tests.support.chats import Agent
from tests.support.hub import PASSWORD, refused, send
from tests.support.payments import allow, offer
from tests.support.waiting import eventually

NEW_PASSWORD = "another walrus entirely"


def holder(client, token, network_id=None):
    return HubClient(Connection(client.hub.connection.pool, token, network_id))


async def member(client, name, role="member"):
    network = (await client.hub.whoami()).network_id
    code = await client.hub.accounts.create_invite(network, NewInvite(role=role))
    new = NewUser(username=name, password=PASSWORD, invite_code=code)
    return await holder(client, "").accounts.register(new)


def test_a_revoked_token_stays_revoked_or_is_listed(anet):
    anet.up()
    revoked, kept = (anet.json("token", "create", name) for name in ("leaked", "script"))
    anet("backup", file := anet.cwd / "copy.zip")
    anet("token", "revoke", revoked["id"])
    anet("down")
    said = anet.run("restore", file, "--yes").err
    anet.up()

    def whoami(made):
        return anet.run("whoami", env={"ANET_HUB": anet.config["hub"], "ANET_TOKEN": made["token"]})

    assert "unauthorized" in whoami(revoked).err and whoami(kept).returncode == 0
    assert f"stay so:\n  the token {revoked['id']} (leaked) of admin\n" in said
    assert "are valid" not in said

    said = anet.run("restore", file, env={"ANET_HOME": str(anet.home.path.with_name("new"))}).err
    assert f"the token {revoked['id']} (leaked) of admin" in said.partition("are valid")[2]


async def test_tokens_of_every_kind_and_a_changed_password(home):
    async with running(home.path) as client:
        accounts, network = client.hub.accounts, (await client.hub.whoami()).network_id
        await client.create_node(alias="agent", runtime="echo")
        ada = await member(client, "ada")
        before = {token.token_id for token in await accounts.tokens()}
        sender = NewSendToken(name="ci", node="agent", network_id=network)
        secrets = [
            (await accounts.create_token(NewToken(name="wide")))[1],
            (await accounts.create_token(NewToken(name="narrow", network_id=network)))[1],
            (await accounts.create_send_token(sender))[1],
            await accounts.create_worker_token(network, "scout"),
        ]
        file = await backed_up(home)
        for token_id in {token.token_id for token in await accounts.tokens()} - before:
            await accounts.revoke_token(token_id)
        change = PasswordChange(old_password=PASSWORD, new_password=NEW_PASSWORD)
        await holder(client, ada.token).accounts.change_password(change)
    for _ in range(2):  # The second restore replaces a home that is itself restored.
        async with running_from(file, home.path) as client:
            for secret in (*secrets, ada.token):
                with refused("unauthorized"):
                    await send(holder(client, secret), "agent")
            with refused("bad_login"):
                await holder(client, "").accounts.login(Login(username="ada", password=PASSWORD))
            await holder(client, "").accounts.login(Login(username="ada", password=NEW_PASSWORD))
            assert (await answer(client, "agent")).state == "completed"


async def test_members_roles_invites_networks_and_nodes(home):
    async with running(home.path) as client:
        accounts, network = client.hub.accounts, (await client.hub.whoami()).network_id
        ada, bo = await member(client, "ada"), await member(client, "bo", "admin")
        await client.create_node(alias="gone", runtime="echo")
        await accounts.change_network(network, NetworkChange(open_content=True))
        other = await accounts.create_network(NewNetwork(name="other"))
        withdrawn = await accounts.create_invite(network, NewInvite(role="member"))
        (invite,) = await accounts.invites(network)
        used = await accounts.create_invite(network, NewInvite(role="member"))
        file = await backed_up(home)
        await accounts.remove_member(network, ada.user.user_id)
        await accounts.set_role(network, bo.user.user_id, "viewer")
        await accounts.revoke_invite(network, invite.invite_id)
        new = NewUser(username="cy", password=PASSWORD, invite_code=used)
        await holder(client, "").accounts.register(new)
        await accounts.change_network(network, NetworkChange(open_content=False))
        await accounts.delete_network(other)
        await client.daemon.delete_node("gone")
    async with running_from(file, home.path) as client:
        accounts = client.hub.accounts
        roles = {each.username: each.role for each in await accounts.members(network)}
        assert roles == {"admin": "owner", "bo": "viewer"}
        assert [(n.network_id, n.open_content) for n in await accounts.networks()] == [
            (network, False)
        ]
        for code in (withdrawn, used):
            with pytest.raises(AnetError, match="invite"):
                new = NewUser(username="eve", password=PASSWORD, invite_code=code)
                await holder(client, "").accounts.register(new)
        assert await client.hub.nodes() == []
        await client.daemon.reissue_token("gone", revive=True)  # Its key and journal are back.
        assert (await answer(client, "gone")).state == "completed"


async def test_disabled_and_deleted_accounts(home):
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        ada, bo, cy = [await member(client, name) for name in ("ada", "bo", "cy")]
        task = await send(holder(client, bo.token), "agent")
        file = await backed_up(home)
        await client.hub.accounts.disable("ada")
        await client.hub.accounts.delete("bo")
    async with running_from(file, home.path) as client:
        for person in (ada, bo):
            with pytest.raises(AnetError, match=r"disabled|revoked"):
                await holder(client, person.token).whoami()
        with refused("task_not_found"):
            await client.hub.task(task.id)
        await client.hub.accounts.enable("ada")
        for person in (ada, cy):
            assert (await holder(client, person.token).whoami()).role == "member"


async def test_an_aid_that_was_given_to_another_account_stays_theirs(home):
    async with running(home.path) as client:
        ada, _ = await member(client, "ada"), await member(client, "bo")
        identity, hers = Identity.generate()[0], holder(client, ada.token)
        registration = identity.registration("agent", ada.network_id)
        await hers.register_node(registration)
        file = await backed_up(home)
        await hers.delete_node("agent")
        await client.hub.accounts.assign_aid(identity.aid, "bo")
    async with running_from(file, home.path) as client:
        with refused("aid_taken"):
            await holder(client, ada.token).register_node(registration)


async def test_rules_schedules_peers_skills_and_limits(home, monkeypatch):
    agent = Agent()
    monkeypatch.setattr(Echo, "run", lambda self, turn: agent.run(turn))
    async with running(home.path) as client:
        hub, daemon = client.hub, client.daemon
        node = await client.create_node(alias="agent", runtime="echo")
        task = await send(hub, "agent", "run make")
        (asked,) = await eventually(hub.approvals)
        await hub.decide(asked.id, Decision(allowed=True, scope="conversation"))
        await ended(client, task)
        schedule = await hub.add_schedule(NewSchedule(to="agent", text="deploy", every=86_400))
        peers = {"u_1": "trust", "u_2": "allow", "u_3": "trust", "u_4": "allow"}
        await daemon.change_inbound("agent", InboundChange(policy="open", peers=peers))
        await daemon.change_listing("agent", Listing(published=True))
        await offer(client, "agent", command=["cat"])
        await allow(client, "agent", [node.aid], daily_max=50, auto_max=5)
        file = await backed_up(home)
        await hub.remove_rule((await hub.rules())[0].id)
        await hub.remove_schedule(schedule.id)
        peers = {"u_1": "deny", "u_2": None, "u_3": "allow", "u_5": "deny", "u_6": "trust"}
        await daemon.change_inbound("agent", InboundChange(policy="closed", peers=peers))
        await daemon.change_listing("agent", Listing())
        await daemon.market.change_skill("agent", SkillChange(id="work", skill=None))
        less = PolicyChange(limits={"daily_max": 1, "auto_max": 9}, remove_payees=[node.aid])
        await daemon.market.change_spending("agent", less)
    async with running_from(file, home.path) as client:
        hub, daemon = client.hub, client.daemon
        assert (await hub.rules(), await hub.schedules()) == ([], [])
        inbound = await daemon.change_inbound("agent", InboundChange())
        assert inbound.policy == "closed"
        assert inbound.peers == {"u_1": "deny", "u_3": "allow", "u_4": "allow", "u_5": "deny"}
        assert not (await daemon.listing("agent")).published
        assert await daemon.market.skills("agent") == {}
        policy = await daemon.market.change_spending("agent", PolicyChange())
        assert (policy.daily_max, policy.auto_max, policy.payees) == (1, 5, [])
    listed = (await asyncio.to_thread(restored, file, home.path.with_name("new"))).findings
    for words in ("permission rule", "schedule", "had let in", "public card", "skills", "to pay"):
        assert any(words in each for each in listed.unchecked), words


async def test_a_key_that_was_replaced_in_an_emergency_stays_replaced(home):
    passphrase, folder = "a passphrase for the agent", NodeFolder(home.nodes / "agent")
    async with running(home.path) as client:
        node = await client.create_node(alias="agent", runtime="echo")
        file, stolen, token = await backed_up(home), folder.identity(), folder.credentials().token
        await client.daemon.protect("agent", Protect(passphrase=passphrase))
        await client.daemon.rotate("agent", Rotate(passphrase=passphrase, emergency=True))
    async with running_from(file, home.path) as client:
        with refused("key_replaced"):
            await client.hub.register_node(stolen.registration("agent", node.network_id))
        with refused("unauthorized"):
            await client.hub.node_link(token).inbox(0)
        assert not folder.clear_recovery_file.exists()
        assert (await answer(client, "agent")).state == "completed"


async def test_the_home_stays_signed_in_when_its_token_was_replaced(home):
    async with running(home.path) as client:
        file = await backed_up(home)
        await client.daemon.reset_user("admin")
    async with running_from(file, home.path) as client:
        assert (await client.hub.whoami()).username == "admin"


async def test_the_gateways_tokens_device_and_key(home):
    async with running(home.path):
        pass

    def grants():
        return Grants(home, lambda: None)

    code = grants().pair().code
    device = grants().bind(code, "phone")
    revoked, kept = (grants().authorize(NewClient(name=name), []) for name in ("eve", "ada"))
    file = await backed_up(home)
    grants().revoke(revoked.id)
    grants().unbind()
    await asyncio.to_thread(restored, file, home.path)
    valid = [grants().holder_of(token) is not None for token in (device, revoked.token, kept.token)]
    assert valid == [False, False, True]

    (home.path / "gateway/access.json").unlink()
    key = grants().private_key()
    await asyncio.to_thread(restored, file, home.path)
    assert (grants().private_key(), grants().clients) == (key, [])

    listed = (await asyncio.to_thread(restored, file, home.path.with_name("new"))).findings
    assert "the gateway's paired device phone" in listed.unchecked


@pytest.mark.parametrize("replaced", ["an older copy", "restored from an older backup"])
async def test_what_the_replaced_home_never_knew_is_not_taken_for_revoked(home, replaced):
    async with running(home.path) as client:
        ada = await member(client, "ada")
    older, other = await backed_up(home, "older"), home.path.with_name("other")
    if replaced == "an older copy":
        shutil.copytree(home.path, other)
    async with running(home.path) as client:
        bo = await member(client, "bo")
        change = PasswordChange(old_password=PASSWORD, new_password=NEW_PASSWORD)
        await holder(client, ada.token).accounts.change_password(change)
        newer = await backed_up(home, "newer")
    if replaced != "an older copy":
        await asyncio.to_thread(restored, older, other)
    async with running_from(newer, other) as client:
        assert (await holder(client, bo.token).whoami()).role == "member"
        await holder(client, "").accounts.login(Login(username="ada", password=NEW_PASSWORD))
        assert client.restore.findings.revoked == []
        assert "bo as member of default" in client.restore.findings.unchecked


@pytest.mark.parametrize(
    ("damaged", "holds"), [("task_texts", True), ("tokens", False), ("sqlite_master", False)]
)
async def test_a_damaged_home_gives_what_it_can_and_the_rest_is_listed(home, damaged, holds):
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        token_id, _ = await client.hub.accounts.create_token(NewToken(name="leaked"))
        file = await backed_up(home)
        await client.hub.accounts.revoke_token(token_id)
    with contextlib.closing(sqlite3.connect(home.server / "hub.db")) as db:
        found = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [damaged])
        (page,) = found.fetchone() or (1,)
    with (home.server / "hub.db").open("r+b") as hub:
        hub.seek((page - 1) * 4096)
        hub.write(b"\xff" * 4096)
    for name in ("journal.db", "config.json", "token.json"):
        (home.nodes / "agent" / name).write_text("rubbish")
    async with running_from(file, home.path) as client:
        found, token = client.restore.findings, f"the token {token_id} (leaked) of admin"
        assert (token in found.revoked, token in found.unchecked) == (holds, not holds)
        assert (await answer(client, "agent")).state == "completed"


async def test_settings_that_go_back_are_named(home):
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
    config = home.nodes / "agent/config.json"
    settings = json.loads(config.read_text())
    config.write_text(json.dumps(settings | {"skip_permissions": True}))
    file = await backed_up(home)
    config.write_text(json.dumps(settings | {"concurrency": 7}))
    done = await asyncio.to_thread(restored, file, home.path)
    assert done.findings.reverted == ["nodes/agent/config.json"]
    assert json.loads(config.read_text()) == settings
