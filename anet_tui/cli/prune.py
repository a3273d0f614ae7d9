"""`anet prune`."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import Yes, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_text
from anet_tui.cli.support.prompts import confirm
from anet_tui.client.client import Client
from anet_tui.client.prune import prune_all
from anet_tui.formatting.schedules import interval_in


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
    """Remove old finished tasks and messages from the hub, and their copies on every machine."""
    seconds = interval_in(older_than)
    if not (yes or dry_run):
        due = await prune_all(client, seconds, dry_run=True)
        if not due.is_empty:
            confirm(due.question, yes)
    done = await prune_all(client, seconds, dry_run=dry_run)
    if as_json:
        return print_json(done.as_json())
    print_text("\n".join(done.summary))
    for sentence in done.stays:
        note(sentence)
    return None
