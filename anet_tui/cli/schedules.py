"""`anet schedule`."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import NodeName, not_blank, with_client
from anet_tui.cli.support.output import (
    AsJson,
    note,
    print_answer,
    print_json,
    print_table,
    print_text,
)
from anet_tui.cli.tasks.send import NoAsk, PriorityOption, Words, read_text
from anet_tui.client.client import Client
from anet_tui.formatting.advice import REMOVE_SCHEDULE, filled
from anet_tui.formatting.schedules import (
    interval_in,
    last_turn,
    local_zone,
    time_in_zone,
    timing_text,
)
from hub.protocol.base import build
from hub.protocol.schedules import NewSchedule, ScheduleSummary
from hub.protocol.tasks.models import Priority

app = typer.Typer(help="Have the hub send a task again and again.")

ScheduleId = Annotated[
    str, typer.Argument(metavar="ID", help="An id, or its start.", callback=not_blank)
]


@app.command()
@with_client
async def add(
    client: Client,
    node: NodeName,
    words: Words = None,
    every: Annotated[
        str | None, typer.Option(metavar="INTERVAL", help="From now on: 15m, 1h30m, 2d.")
    ] = None,
    cron: Annotated[
        str | None, typer.Option(metavar="LINE", help="As in a crontab: '30 9 * * mon-fri'.")
    ] = None,
    zone: Annotated[
        str | None,
        typer.Option("--tz", "--timezone", metavar="ZONE", help="By default, this machine's."),
    ] = None,
    priority: PriorityOption = Priority.NORMAL,
    no_ask: NoAsk = False,
    as_json: AsJson = False,
) -> None:
    """Add a schedule, and print its id. A turn is skipped while the last one's task is open."""
    if (every is None) == (cron is None):
        raise typer.BadParameter("Give either --every or --cron.")
    seconds = None if every is None else interval_in(every)
    timing = {"every": seconds, "cron": cron, "zone": local_zone() if zone is None else zone}
    work = {"to": node, "text": read_text(words), "priority": priority, "no_ask": no_ask}
    schedule = await client.hub.add_schedule(build(NewSchedule, **timing, **work))
    print_answer(as_json, schedule, schedule.id)
    note(f"{schedule.node} first gets it on {time_in_zone(schedule.next_at, schedule)}.")


@app.command()
@with_client
async def ls(client: Client, as_json: AsJson = False) -> None:
    """List the network's schedules."""
    schedules = await client.hub.schedules()
    if as_json:
        return print_json(schedules)

    print_table(
        ["ID", "NODE", "WHEN", "NEXT", "LAST", "TEXT"],
        (
            [
                *(s.id, s.node, timing_text(s), time_in_zone(s.next_at, s), last_turn(s)),
                s.title if s.readable else "(private)",
            ]
            for s in schedules
        ),
        empty="No schedules; `anet schedule add NODE TEXT --every 1h` makes one.",
    )
    for schedule in schedules:
        if schedule.last_outcome == "refused" and schedule.last_detail:
            note(f"{schedule.id}: {_why_not_sent(schedule)}")
    return None


def _why_not_sent(schedule: ScheduleSummary) -> str:
    advice = REMOVE_SCHEDULE if schedule.last_outcome == "refused" else ""
    return f"{schedule.last_detail or ''} {filled(advice, {'id': schedule.id})}".strip()


@app.command()
@with_client
async def get(client: Client, schedule_id: ScheduleId, as_json: AsJson = False) -> None:
    """Show a schedule with its whole text."""
    schedule = await client.hub.schedule(schedule_id)
    if as_json:
        return print_json(schedule)
    lines = [
        f"{schedule.id}: {schedule.creator} to {schedule.node}, {timing_text(schedule)}",
        f"Next turn: {time_in_zone(schedule.next_at, schedule)}",
    ]
    if schedule.last_at:
        when = time_in_zone(schedule.last_at, schedule)
        lines.append(f"Last turn: {when}, {schedule.last_outcome}. {_why_not_sent(schedule)}")
    if schedule.last_task_id:
        lines.append(f"Last task: {schedule.last_task_id}, {schedule.last_task_state}")
    return print_text("\n".join([*lines, "", schedule.text if schedule.readable else "(private)"]))


@app.command()
@with_client
async def rm(client: Client, schedule_id: ScheduleId) -> None:
    """Remove a schedule. A task that it has sent goes on."""
    await client.hub.remove_schedule(schedule_id)
    note("The schedule is removed.")
