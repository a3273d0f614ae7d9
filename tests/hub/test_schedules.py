import asyncio
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.protocol.accounts.models import Role
from hub.protocol.errors import Reason
from hub.protocol.schedules import NewSchedule, Timing
from hub.protocol.tasks.models import TaskFilter
from hub.services import schedules
from tests.support.hub import refused

HOUR = timedelta(hours=1)
ZONES = ["Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe"]


def turns(timing, start, days):
    """In local time, as a hub meets them that looks every ten minutes and is always awake."""
    zone = ZoneInfo(timing.zone)
    start = datetime.fromisoformat(start).replace(tzinfo=zone).astimezone(UTC)
    moments = (start + timedelta(minutes=10 * step) for step in range(days * 144))
    found = {timing.next_after(moment, start) for moment in moments}
    return [at.astimezone(zone) for at in sorted(found) if at < start + timedelta(days=days)]


@pytest.mark.parametrize(
    ("cron", "day", "expected"),
    [
        ("30 2 * * *", "2027-03-28", ["03:00"]),
        ("30 2 * * *", "2027-10-31", ["02:30"]),
        ("*/30 2 * * *", "2027-03-28", ["03:00"]),
        ("*/30 2 * * *", "2027-10-31", ["02:00", "02:30"]),
        ("0 */2 * * *", "2027-03-28", ["03:00", "04:00"]),
        ("0 */2 * * *", "2027-10-31", ["02:00", "04:00"]),
        ("@hourly", "2027-10-31", ["01:00", "02:00", "02:00", "03:00", "04:00"]),
    ],
)
def test_daylight_saving_neither_doubles_nor_drops_a_turn(cron, day, expected):
    found = turns(Timing(cron=cron, zone="Europe/Berlin"), f"{day} 00:00", 1)
    assert [f"{at:%H:%M}" for at in found if 0 < at.hour < 5 and day in str(at)] == expected


@given(st.sampled_from(ZONES), st.integers(0, 3), st.sampled_from([0, 15, 30]), st.booleans())
def test_a_daily_schedule_has_one_turn_on_each_day_of_the_year(zone, hour, minute, by_cron):
    began = at = datetime(2026, 12, 31, hour, minute, tzinfo=ZoneInfo(zone)).astimezone(UTC)
    when = {"cron": f"{minute} {hour} * * *"} if by_cron else {"every": 86_400}
    timing = Timing(zone=zone, **when)
    local = [(at := timing.next_after(at, began)).astimezone(ZoneInfo(zone)) for _ in range(365)]
    assert [turn.timetuple().tm_yday for turn in local] == list(range(1, 366))
    assert sum((turn.hour, turn.minute) != (hour, minute) for turn in local) <= 1


@pytest.fixture
async def node(hub):
    return await hub.node("coder")


async def hourly(client, **options):
    return await client.add_schedule(NewSchedule(to="coder", text="report", every=3600, **options))


async def sent(hub):
    return (await hub.admin.tasks(TaskFilter())).tasks


@pytest.mark.parametrize(
    "timing",
    [
        *({"cron": line} for line in ("* * * *", "* * * * * *", "0 25 * * *", "0 0 30 2 *")),
        *({"cron": line} for line in ("0 0 */31 2 mon#5", "@reboot", "０ 0 * * *")),
        *({"cron": "@daily", "zone": zone} for zone in ("CEST", "Europe", "../x", "a\0")),
        *({}, {"cron": "@daily", "every": 60}),
    ],
)
async def test_a_bad_timing_is_refused_and_nothing_is_stored(hub, node, timing):
    with refused(Reason.INVALID_INPUT):
        await hub.admin.add_schedule(NewSchedule(to="coder", text="report", **timing))
    assert await hub.admin.schedules() == []


async def test_an_open_run_skips_a_turn_and_downtime_gives_one(hub, node):
    fire, first = hub.services.schedules.fire_due, (await hourly(hub.admin, no_ask=True)).next_at
    await fire(first - timedelta(seconds=1))
    assert await sent(hub) == []
    async with aclosing(hub.admin.events()) as events:
        await anext(events)
        await fire(first)
        assert [(await anext(events)).kind for _ in range(2)] == ["task", "schedules"]
    await fire(first + HOUR)
    (schedule,), (task,) = await hub.admin.schedules(), await sent(hub)
    assert (schedule.last_outcome, schedule.last_task_id) == ("skipped", task.id) and task.no_ask
    for _ in range(2):
        if not (await sent(hub))[0].state.ended:
            await node.complete()
        await fire(first + 100.5 * HOUR)
    assert len(await sent(hub)) == 2
    assert (await hub.admin.schedule(schedule.id)).next_at == first + 101 * HOUR


async def test_a_turn_taken_twice_sends_one_task(hub, node, database):
    fire, schedule = hub.services.schedules.fire_due, await hourly(hub.admin)
    await asyncio.gather(fire(schedule.next_at), fire(schedule.next_at + timedelta(seconds=1)))
    await node.complete()
    # As after a crash between the send and its record.
    database.execute("UPDATE schedules SET next_at = last_at, last_at = NULL, last_task_id = NULL")
    await fire(schedule.next_at + timedelta(seconds=2))
    (task,), after = await sent(hub), await hub.admin.schedule(schedule.id)
    assert (after.last_task_id, after.next_at) == (task.id, schedule.next_at + HOUR)


async def test_each_turn_has_the_rights_that_its_creator_has_then(hub, node):
    member, other = [await hub.user(name, Role.MEMBER) for name in ("member", "other")]
    fire, schedule, me = (
        hub.services.schedules.fire_due,
        await hourly(member),
        await member.whoami(),
    )
    assert (await other.schedule(schedule.id)).text == "" == (await other.schedules())[0].title
    with refused(Reason.PERMISSION_DENIED):
        await other.remove_schedule(schedule.id)
    await fire(schedule.next_at)
    (task,) = await sent(hub)
    assert (task.state, task.sender_user) == ("held", "member")
    await hub.admin.reject(task.id)
    await hub.admin.accounts.set_role(me.network_id, me.user_id, Role.VIEWER)
    await fire(schedule.next_at + HOUR)
    assert "viewer" in (await member.schedule(schedule.id)).last_detail
    await hub.admin.accounts.remove_member(me.network_id, me.user_id)
    await fire(schedule.next_at + 2 * HOUR)
    assert len(await sent(hub)) == 1 and await hub.admin.schedules() == []


async def test_a_deleted_nodes_schedule_reaches_no_namesake(hub, node, monkeypatch):
    schedule = await hourly(hub.admin)
    await hub.admin.delete_node("coder")
    for alias in ("coder", schedule.node_id):
        await hub.node(alias)
    await hub.services.schedules.fire_due(schedule.next_at)
    assert await sent(hub) == [] and "deleted" in (await hub.admin.schedules())[0].last_detail
    monkeypatch.setattr(schedules, "PER_PERSON", 1)
    with refused(Reason.MAILBOX_FULL, "limit"):
        await hourly(hub.admin)
