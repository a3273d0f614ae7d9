"""`anet prune`."""

from typing import Annotated

import typer

from anet_tui.cli.common import Yes, with_client
from anet_tui.cli.output import AsJson, print_json, print_text
from anet_tui.cli.prompts import confirm
from anet_tui.client import Client
from anet_tui.format import counted
from anet_tui.timing import interval_in
from hub.protocol.pruning import PruneOrder


@with_client
async def prune(
    client: Client,
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="Since a task ended, such as 90d or 12h.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Remove old finished tasks from the whole hub, with their results and files."""
    seconds = interval_in(older_than)
    if not (yes or dry_run):
        due, _ = await _carry_out(client, PruneOrder(older_than=seconds, dry_run=True))
        if due:
            confirm(f"Remove {counted(due, 'task')} for good, with results and files?", yes)
    tasks, files = await _carry_out(client, PruneOrder(older_than=seconds, dry_run=dry_run))
    if as_json:
        print_json({"tasks": tasks} if dry_run else {"tasks": tasks, "files": files})
    elif dry_run:
        print_text(f"{counted(tasks, 'task')} would be removed.")
    else:
        print_text(f"Removed {counted(tasks, 'task')} and {counted(files, 'file')}.")


async def _carry_out(client: Client, order: PruneOrder) -> tuple[int, int]:
    tasks = files = 0
    while True:
        step = await client.hub.prune(order)
        tasks, files = tasks + step.tasks, files + step.files
        if step.next_cursor is None:
            return tasks, files
        order = order.model_copy(update={"cursor": step.next_cursor})
