"""What waited in a backup may have run since, and must not run again unasked."""

import asyncio
import contextlib
import sqlite3

import pytest

from anet_tui.client.prune import prune_all
from channels import channel
from channels.control.client import ChannelClient
from channels.incoming.dispatch import Dispatcher
from channels.telegram import bot, rate_limits
from hub.api.local_link import LocalLink
from hub.client.http import Connection
from hub.client.hub_client import HubClient
from hub.protocol.accounts.models import NewInvite, NewUser
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.tasks.models import NewRemark
from hub.services.restore import restored_hub
from node.runtimes.echo import Echo
from tests.restore.helpers import backed_up, running, running_from
from tests.support.agents import answer, ended
from tests.support.chats import Agent, paired_phone
from tests.support.hub import PASSWORD, refused, send
from tests.support.payments import allow, funds, grant, offer, skill_task
from tests.support.telegram import BotApi, Fault
from tests.support.waiting import eventually


@pytest.fixture
async def telegram(monkeypatch):
    monkeypatch.setattr(rate_limits, "PRIVATE_SECONDS", 0)
    monkeypatch.setattr(channel, "RETRY_SECONDS", (0.01, 0.05))
    async with BotApi.open(rates=False) as api:
        monkeypatch.setattr(bot, "API_URL", api.url)
        yield api


@pytest.fixture
def agent(monkeypatch):
    agent = Agent()
    monkeypatch.setattr(Echo, "run", lambda self, turn: agent.run(turn))
    return agent


@pytest.fixture(params=["in place", "on an empty home"])
def target(request, home):
    return home.path if request.param == "in place" else home.path.with_name("new")


def stored(home, sql):
    (file,) = home.path.glob("channels/*/channel.db")
    with contextlib.closing(sqlite3.connect(file)) as db:
        return db.execute(sql).fetchall()


def away(monkeypatch, owner, method):
    """Calls of that method fail as in an outage, until the event is set."""
    back, real = asyncio.Event(), getattr(owner, method)

    async def call(*arguments):
        if not back.is_set():
            raise AnetError(Reason.HUB_UNREACHABLE, "The hub is away.")
        return await real(*arguments)

    monkeypatch.setattr(owner, method, call)
    return back


@pytest.mark.parametrize(
    ("stage", "waiting"),
    [
        ((HubClient, "send"), "SELECT 1 FROM turns WHERE task_id IS NULL"),
        ((Dispatcher, "receive"), "SELECT 1 FROM inbox WHERE body LIKE '%deploy%'"),
    ],
    ids=["for the hub", "in the inbox"],
)
async def test_a_chat_message_that_waited_runs_once(
    home, target, telegram, agent, monkeypatch, stage, waiting
):
    back = away(monkeypatch, *stage)
    back.set()
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        phone = await paired_phone(client, telegram)
        # A greeting that is still in the outbox would get a notice of its own.
        await eventually(lambda: not stored(home, "SELECT 1 FROM outbox"))
        back.clear()
        phone.say("deploy")
        await eventually(lambda: stored(home, waiting))
        file = await backed_up(home)
        back.set()
        await phone.sees("re: deploy")
    async with running_from(file, target):
        phone.say("next")
        await phone.sees("re: next")  # A chat's messages run in order.
        assert sum("deploy" in prompt for prompt in agent.prompts) == 1
        await phone.sees("Your message “deploy” was waiting")
    async with running(target):
        phone.say("last")
        await phone.sees("re: last")
    assert sum("restored" in text for text in phone.texts) == 1


async def test_a_moved_home_passes_on_the_message_that_waited(home, telegram, agent, monkeypatch):
    back = away(monkeypatch, HubClient, "send")
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        phone = await paired_phone(client, telegram)
        phone.say("deploy")
        await eventually(lambda: stored(home, "SELECT 1 FROM turns"))
    back.set()
    async with running_from(await backed_up(home), home.path.with_name("new"), unused_since=True):
        await phone.sees("re: deploy")


async def test_an_answer_is_not_repeated_or_is_said_to_be(home, target, telegram, agent):
    def fail(method, fields):
        if method in ("sendMessage", "editMessageText"):
            raise Fault(502, "Bad Gateway")

    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        phone = await paired_phone(client, telegram)
        await eventually(lambda: not stored(home, "SELECT 1 FROM outbox"))
        as_usual, telegram.interfere = telegram.interfere, fail
        phone.say("deploy")
        await eventually(lambda: stored(home, "SELECT 1 FROM outbox"))
        file = await backed_up(home)
        telegram.interfere = as_usual
        await eventually(lambda: not stored(home, "SELECT 1 FROM outbox"))
    async with running_from(file, target):
        phone.say("next")
        await phone.sees("re: next")
    known = target == home.path
    assert phone.texts.count("re: deploy") == (1 if known else 2)
    assert any("may have had" in text for text in phone.texts) != known


async def test_a_question_that_was_answered_since_is_not_asked_again(home, telegram, agent):
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        answered, unanswered = [await answer(client, "agent", "ask Deploy?") for _ in range(2)]
        file = await backed_up(home)
        await client.hub.follow_up(answered.id, NewRemark(text="yes", message_id="yes"))
        await ended(client, answered)
    async with running_from(file, home.path) as client:
        assert (await client.hub.task(answered.id)).reason == "interrupted"
        assert (await client.hub.task(unanswered.id)).state == "input-required"


EARLIER_WORDS = (
    "It was held when the backup was made, and may have been approved and run since; "
    "only `anet inbound approve` runs it."
)


@pytest.mark.parametrize("detail", [restored_hub._HELD, EARLIER_WORDS], ids=["now", "earlier"])
async def test_no_policy_admits_a_task_that_was_held_in_the_backup(
    home, agent, monkeypatch, detail
):
    monkeypatch.setattr(restored_hub, "_HELD", detail)
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        network, pool = (await client.hub.whoami()).network_id, client.hub.connection.pool
        code = await client.hub.accounts.create_invite(network, NewInvite(role="member"))
        new = NewUser(username="ada", password=PASSWORD, invite_code=code)
        ada = await HubClient(Connection(pool, "")).accounts.register(new)
        task = await send(HubClient(Connection(pool, ada.token)), "agent")
        assert task.state == "held"
    async with running_from(await backed_up(home), home.path.with_name("new")) as client:
        await client.daemon.change_inbound(
            "agent", InboundChange(peers={ada.user.user_id: "trust"})
        )
        task = await client.hub.task(task.id)
        assert task.state == "held" and "may have been approved" in task.detail
        await client.hub.approve(task.id)
        assert (await ended(client, task)).state == "completed"


async def test_a_run_that_was_about_to_be_queued_again_is_not(home, target, agent, monkeypatch):
    back = away(monkeypatch, LocalLink, "finish")

    def journal_has_it():
        with contextlib.closing(sqlite3.connect(home.nodes / "agent/journal.db")) as db:
            return db.execute("SELECT 1 FROM attempts WHERE outcome IS NOT NULL").fetchall()

    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        task = await send(client.hub, "agent", "limit")
        await eventually(journal_has_it)
        file = await backed_up(home)
        back.set()
    async with running_from(file, target) as client:

        async def reason():
            return (await client.hub.task(task.id)).reason

        assert await eventually(reason) == "interrupted"
        assert len(agent.prompts) == 1


async def test_a_message_id_that_was_spent_since_stays_spent(home):
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        file = await backed_up(home)
        await answer(client, "agent", message_id="deploy-7")
    for _ in range(2):
        async with running_from(file, home.path) as client:
            with refused("message_id_reused"):
                await send(client.hub, "agent", message_id="deploy-7")


async def test_a_message_id_that_was_spent_after_a_prune_stays_spent(home):
    """SQLite gives the numbers of pruned tasks to new ones."""
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        await answer(client, "agent")
        file = await backed_up(home)
        assert (await prune_all(client, 0, dry_run=False)).on_hub.tasks == 1
        await answer(client, "agent", message_id="deploy-7")
    async with running_from(file, home.path) as client:
        with refused("message_id_reused"):
            await send(client.hub, "agent", message_id="deploy-7")


async def open_market(client, project):
    await client.create_node(alias="buyer", runtime="manual")
    seller = await client.create_node(alias="seller", runtime="manual", cwd=project)
    work = ["sh", "-c", f"echo ran >> {project}/ran; cat"]
    await offer(client, "seller", command=work, price=3)
    await grant(client.hub, "buyer", 100)
    await allow(client, "buyer", [seller.aid], auto_max=3, daily_max=3)


async def has_come_to(client, task, *reasons):
    async def current():
        found = await client.hub.task(task.id)
        return (found.state.ended or found.reason in reasons) and found

    return await eventually(current)


async def test_a_signed_payment_does_not_buy_the_work_again(home, target, project, monkeypatch):
    back = away(monkeypatch, LocalLink, "pay")

    def is_signed():
        with contextlib.closing(sqlite3.connect(home.nodes / "buyer/journal.db")) as db:
            return db.execute("SELECT 1 FROM authorizations").fetchall()

    async with running(home.path) as client:
        await open_market(client, project)
        task = await client.daemon.send("buyer", skill_task("seller"))
        await eventually(is_signed)
        file = await backed_up(home)
        back.set()
        assert (await has_come_to(client, task)).state == "completed"
    async with running_from(file, target) as client:
        assert (await has_come_to(client, task)).reason == "interrupted"
        assert (project / "ran").read_text() == "ran\n"
        assert await funds(client.hub, "buyer") == (100, 0)


async def test_the_days_spending_still_counts(home, project):
    async with running(home.path) as client:
        await open_market(client, project)
        file = await backed_up(home)
        task = await client.daemon.send("buyer", skill_task("seller"))
        assert (await has_come_to(client, task)).state == "completed"
    async with running_from(file, home.path) as client:
        task = await client.daemon.send("buyer", skill_task("seller"))
        task = await has_come_to(client, task, "needs_operator_approval")
        assert task.state == "input-required"
    async with running_from(file, home.path.with_name("new")) as client:
        assert any("daily limit of buyer" in each for each in client.restore.findings.unchecked)


async def test_refused_people_and_a_former_owner_stay_out(home, telegram, agent):
    async with running(home.path) as client:
        await client.create_node(alias="agent", runtime="echo")
        await paired_phone(client, telegram, allow=["22", "33"])
        channels = ChannelClient(client.daemon)
        code = (await channels.pair(None)).code
        file = await backed_up(home)
        await channels.refuse(None, "22")
        (heir := telegram.user(44, "cy")).say(f"/start {code}")
        await heir.sees("Paired")
    async with running_from(file, home.path) as client:
        status = await ChannelClient(client.daemon).status(None)
        assert {p.id for p in status.people if p.heard} == {"33"}
        assert status.pairing is None
        assert "ada (11) as owner of the channel telegram" in client.restore.findings.revoked
    async with running_from(file, home.path.with_name("new")) as client:
        assert "22 as a user of the channel telegram" in client.restore.findings.unchecked
