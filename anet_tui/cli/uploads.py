"""`anet uploads`."""

import typer

from anet_tui.cli.common import with_client
from anet_tui.cli.output import AsJson, print_json, print_text
from anet_tui.client import Client
from anet_tui.format import counted
from hub.protocol.storage import size_text

app = typer.Typer(help="Files that were uploaded for a task that was never sent.")


@app.command()
@with_client
async def clear(client: Client, as_json: AsJson = False) -> None:
    """Remove your and your nodes' uploads that no task has. The originals are not touched."""
    cleared = await client.hub.accounts.clear_uploads()
    if as_json:
        print_json(cleared.model_dump())
    else:
        print_text(f"Removed {counted(cleared.files, 'unused upload')}, {size_text(cleared.size)}.")
