"""`anet task cancel` and `anet task retry` for several tasks."""

import asyncio
from typing import Annotated

import typer

from anet_tui.bulk import by_state, refusals, summary
from anet_tui.cli.common import complete_tasks
from anet_tui.cli.output import Exit, note, print_json
from anet_tui.cli.prompts import confirm
from anet_tui.client import Client
from anet_tui.format import counted
from hub.protocol.base import build
from hub.protocol.bulk import BulkMove, BulkOrder, CountQuery
from hub.protocol.errors import AnetError, Reason
from hub.protocol.lifecycle import State

TaskIds = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[TASK]...", help="Ids, or their starts.", autocompletion=complete_tasks
    ),
]
States = Annotated[list[State] | None, typer.Option("--state", help="Only in this state.")]


def order_from(ids: list[str] | None, node: str | None, states: list[State] | None) -> BulkOrder:
    if bool(ids) == (node is not None or bool(states)):
        both = ", but not both" if ids else ""
        raise typer.BadParameter(f"Give tasks' ids, or select by --node or --state{both}.")
    if not all(task_id.strip() for task_id in ids or ()):  # As from an unset shell variable.
        raise AnetError(Reason.INVALID_INPUT, "TASK is empty; say which one you mean.")
    return build(BulkOrder, ids=ids or [], node=node, state=states or [])


async def move_many(
    client: Client, move: BulkMove, order: BulkOrder, yes: bool, as_json: bool
) -> None:
    """Exits 1 if any task was refused."""
    expected = 0
    if not (order.ids or yes):
        count = await client.hub.count(CountQuery(move=move, node=order.node, state=order.state))
        if expected := count.total:
            where = f" on {order.node}" if order.node else ""
            tasks = f"{counted(expected, 'task')}{where} ({by_state(count)})"
            confirm(f"{move.capitalize()} {tasks}?", yes)
        else:
            _show_nothing(as_json)
            return
        order = order.model_copy(update={"as_of": count.as_of})
    try:
        result = await client.hub.move_many(move, order)
    except asyncio.CancelledError:
        note(f"The hub may still {move} some or all of them; `anet task ls` shows which.")
        raise
    if not (expected or result.done or result.refused):
        _show_nothing(as_json)
        return
    note(summary(move, result, expected))
    for line, reason in refusals(result):
        note(f"anet: {line} [{reason}]")
    if as_json:
        print_json(result.model_dump(mode="json", include={"done", "refused"}))
    raise typer.Exit(Exit.FAILED if result.refused else Exit.DONE)


def _show_nothing(as_json: bool) -> None:
    note("No task matches.")
    if as_json:
        print_json({"done": [], "refused": []})
