"""`anet usage`."""

from typing import Annotated

import typer

from anet_tui.cli.support.common import with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table
from anet_tui.client.client import Client
from anet_tui.formatting.values import dollars
from hub.protocol.reports import Usage


@with_client
async def usage(
    client: Client,
    days: Annotated[int, typer.Option(min=1, max=366, help="Today and the days before.")] = 7,
    as_json: AsJson = False,
) -> None:
    """Show tokens, and dollars where agents report them, by day and node."""
    found = await client.hub.usage(days)
    if as_json:
        print_json(found)
    elif found:
        rows = [[row.day, row.node, row.tasks, *_figures(row)] for row in found]
        rows.append(["total", "", sum(row.tasks for row in found), *_figures(sum(found, Usage()))])
        print_table(["DAY", "NODE", "TASKS", "TOKENS IN", "TOKENS OUT", "COST"], rows)
    else:
        note("No agent has reported using a model in that time.")


def _figures(used: Usage) -> list[str]:
    return [f"{used.input_tokens:,}", f"{used.output_tokens:,}", dollars(used.cost)]
