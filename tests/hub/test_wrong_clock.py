"""The hub under a system clock that is ahead for a while."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from hub.protocol.accounts.models import NewInvite, Role
from hub.protocol.payments.skills import Terms
from hub.protocol.prune import PruneOrder
from hub.protocol.schedules import NewSchedule
from hub.protocol.tasks.models import NewTask, TaskFilter
from tests.hub.wire import Wire
from tests.support.clock import YEAR, clock_off_by, sweep
from tests.support.hub import send
from tests.support.payments import skill_task
from tests.support.runs import PlayedRun

HOUR, DAY = 3600, 86_400
TIMINGS = [{"every": HOUR}, {"cron": "{} * * * *"}, {"every": DAY, "zone": "Europe/Berlin"}]


@pytest.fixture
async def node(hub):
    node = await hub.node("coder")
    await node.publish(acts=True, skills={"work": Terms(price=3, per_caller_per_min=1)})
    return node


async def schedule(hub, timing):
    if "cron" in timing:  # Far enough away that no turn falls due by itself.
        timing = {"cron": timing["cron"].format((datetime.now(UTC).minute + 30) % 60)}
    return await hub.admin.add_schedule(NewSchedule(to="coder", text="report", **timing))


async def sent(hub):
    return (await hub.admin.tasks(TaskFilter())).tasks


async def sweep_at(hub, moment):
    with clock_off_by(moment.timestamp() - time.time() + 1, believed=True):
        await sweep(hub)


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("jump", [YEAR, -YEAR])
async def test_a_brief_jump_leaves_a_schedule_as_it_was(hub, node, timing, jump):
    added = await schedule(hub, timing)
    with clock_off_by(jump):
        await sweep(hub)
    await sweep(hub)
    assert (await hub.admin.schedule(added.id)).next_at == added.next_at
    assert await sent(hub) == []
    await sweep_at(hub, added.next_at)
    assert len(await sent(hub)) == 1


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("added_meanwhile", [False, True])
async def test_a_schedule_stuck_a_year_ahead_goes_on(hub, node, timing, added_meanwhile):
    if not added_meanwhile:
        await schedule(hub, timing)
    with clock_off_by(YEAR + HOUR / 2 * ("every" in timing), believed=True):
        if added_meanwhile:
            await schedule(hub, timing)
        await sweep(hub)
    await sweep(hub)
    (healed,) = await hub.admin.schedules()
    assert healed.next_at - datetime.now(UTC) <= timedelta(seconds=timing.get("every", HOUR) + HOUR)
    if not added_meanwhile:
        await node.complete()
    # The turn that was taken early is not taken again, and the one after it is.
    await sweep_at(hub, healed.next_at)
    assert len(await sent(hub)) == 1
    if added_meanwhile:
        await node.complete()
    await sweep_at(hub, (await hub.admin.schedule(healed.id)).next_at)
    assert len(await sent(hub)) == 2


async def test_no_turn_runs_twice_when_the_clock_is_set_back(hub, node):
    first = (await schedule(hub, {"every": HOUR})).next_at
    for hours in (0, 1, 2, -1, 0, 1, 2, 3):
        await sweep_at(hub, first + timedelta(hours=hours))
        if (await node.link.inbox(1)).assignments:
            await node.complete()
    turns = [int(task.message_id.rpartition(":")[2]) for task in reversed(await sent(hub))]
    assert turns == [first.timestamp() + hours * HOUR for hours in range(4)]


async def things_that_expire(hub, node, member):
    await send(hub.admin, "coder", "asks")
    await (await PlayedRun.start(hub, node)).ask("make")
    await send(hub.admin, "coder", "lives", ttl=HOUR)
    await send(member, "coder", "held")
    await hub.admin.send(skill_task("coder"))
    await hub.admin.attach("unused.txt", b"unused")
    await (await Wire.of(hub.admin).worker("w")).report("idle", host={"hostname": "box"})


def left(database):
    waiting = "SELECT 1 FROM tasks WHERE state IN ('queued', 'held', 'input-required')"
    others = ["approvals WHERE allowed IS NULL", "files", "hosts", "host_minutes"]
    return [len(database.select(q)) for q in (waiting, *(f"SELECT 1 FROM {o}" for o in others))]


async def test_a_brief_jump_ahead_ends_and_deletes_nothing(hub, node, database):
    await things_that_expire(hub, node, await hub.user("member", Role.MEMBER))
    with clock_off_by(YEAR):
        await sweep(hub)
        assert len((await node.link.inbox(5)).assignments) == 1
    assert left(database) == [3, 1, 1, 1, 1]


async def test_what_a_clock_ahead_has_dated_expires_in_its_usual_time(hub, node, database):
    member, network = await hub.user("member", Role.MEMBER), (await hub.admin.whoami()).network_id
    with clock_off_by(YEAR, believed=True):
        await things_that_expire(hub, node, member)
        await hub.admin.accounts.create_invite(network, NewInvite(expires_days=1))
    await sweep(hub)
    assert left(database) == [3, 1, 1, 1, 0]
    ((expires_at,),) = database.select("SELECT max(expires_at) FROM invites")
    assert expires_at < time.time() + 8 * DAY
    with clock_off_by(40 * DAY, believed=True):
        await sweep(hub)
        assert left(database) == [0, 0, 0, 0, 0]
        assert (await hub.admin.send(skill_task("coder"))).state == "input-required"


async def test_a_prune_under_a_clock_ahead_does_not_look_recent_for_a_year(hub):
    """Other machines wait for a recent prune to end before they remove their copies."""
    with clock_off_by(YEAR, believed=True):
        await hub.admin.prune(PruneOrder(older_than=DAY))
    await sweep(hub)
    with clock_off_by(HOUR, believed=True):
        (prune,) = await hub.admin.past_prunes()
    assert prune.ago >= HOUR


async def test_a_text_sent_under_a_clock_ahead_can_be_sent_again(hub, node):
    with clock_off_by(YEAR):
        first = await hub.admin.send(NewTask(to="coder", text="again"))
    assert (await hub.admin.send(NewTask(to="coder", text="again"))).id != first.id
