"""`anet attach`."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import NodeName, not_blank, with_client
from anet_tui.cli.support.output import Exit, note
from anet_tui.client import takeover
from anet_tui.client.client import Client


@with_client
async def attach(
    client: Client,
    node: NodeName,
    task: Annotated[
        str | None,
        typer.Option(
            "--task",
            metavar="TASK",
            help="That task's conversation; by default the running or latest one.",
            callback=not_blank,
        ),
    ] = None,
) -> None:
    """Take over: hold a node's queue, and open its `claude` or `codex` in this terminal."""
    detached = await takeover.attach(client, node, task)
    note(detached.text)
    if detached.status:
        note(f"anet: The agent ended with status {detached.status}.")
        raise typer.Exit(Exit.FAILED)
