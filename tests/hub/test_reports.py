from datetime import UTC, datetime, timedelta

from hub.protocol.reports import ActivityQuery, Usage
from hub.protocol.tasks.work import Outcome, Spending
from tests.support.hub import send


async def test_endings_and_spending_are_counted_once_and_for_their_network(hub):
    node = await hub.node("w")
    task = await send(hub.admin, "w")
    await node.fail()
    await hub.admin.retry(task.id)
    attempt = (await node.take()).attempt
    for usage in (Usage(input_tokens=5), *[Usage(input_tokens=7, output_tokens=3, cost=0.5)] * 2):
        await node.link.spend(Spending(attempt=attempt, usage=usage))
    await node.link.finish(Outcome(attempt=attempt, result="done"))
    await hub.admin.cancel((await send(hub.admin, "w")).id)

    periods = await hub.admin.activity(ActivityQuery(periods=5))
    totals = [
        sum(dict(p)[n] or 0 for p in periods) for n in ("completed", "failed", "tokens", "cost")
    ]
    assert totals == [1, 1, 10, 0.5]
    elsewhere = await (await hub.user("stranger")).activity(ActivityQuery())
    assert not any(period.completed or period.cost for period in elsewhere)


async def test_periods_end_with_the_present_one_and_leave_out_what_is_older(hub, database):
    node = await hub.node("w")
    await send(hub.admin, "w")
    await node.complete()
    database.execute("UPDATE activity_minutes SET minute = minute - 600")

    periods = await hub.admin.activity(ActivityQuery(minutes=60, periods=24))
    assert len(periods) == 24
    assert periods[-1].start - periods[0].start == timedelta(hours=23)
    (busy,) = [period for period in periods if period.completed]
    assert timedelta(hours=10) <= datetime.now(UTC) - busy.start < timedelta(hours=11, minutes=1)
    assert not any(period.completed for period in await hub.admin.activity(ActivityQuery()))
