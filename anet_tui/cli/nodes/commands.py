"""`anet node`."""

import typer

from anet_tui.cli.nodes.create import create
from anet_tui.cli.nodes.directory import publish, unpublish
from anet_tui.cli.nodes.project import import_nodes
from anet_tui.cli.support.common import NodeName, Yes, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table
from anet_tui.cli.support.prompts import confirm
from anet_tui.client.client import Client
from anet_tui.formatting.prune import node_deletion
from anet_tui.formatting.values import STATUS_GLYPHS
from hub.protocol.nodes.models import Node
from hub.protocol.nodes.pause import notices

app = typer.Typer(help="Create, list, start, stop, publish and delete nodes.")
app.command()(create)
app.command("import")(import_nodes)
app.command()(publish)
app.command()(unpublish)


@app.command()
@with_client
async def ls(client: Client, as_json: AsJson = False) -> None:
    """List the network's nodes."""
    nodes = await client.hub.nodes()
    if as_json:
        return print_json(nodes)
    heading = ["NODE", "STATUS", "RUNTIME", "RUNNING", "QUEUED", "OWNER", "HOST"]
    print_table(heading, map(_row, nodes), empty="No nodes yet; add one with `anet node create`.")
    for node in nodes:
        if node.detail:
            note(f"{node.alias}: {node.detail}")
    for notice in notices(nodes):
        note(notice.text)
    return None


def _row(node: Node) -> list[object]:
    status = f"{STATUS_GLYPHS[node.status]} {node.status}"
    return [node.alias, status, node.runtime, node.running, node.queued, node.owner, node.host]


@app.command()
@with_client
async def start(client: Client, node: NodeName) -> None:
    """Let a node take tasks again."""
    await client.control_node(node, "start")
    note(f"{node} is started.")


@app.command()
@with_client
async def stop(client: Client, node: NodeName) -> None:
    """Stop a node. Its queue waits; what it is running ends as interrupted."""
    await client.control_node(node, "stop")
    note(f"{node} is stopped.")


@app.command()
@with_client
async def restart(client: Client, node: NodeName) -> None:
    """Stop a node, read its config.json again, and start it."""
    await client.control_node(node, "restart")
    note(f"{node} is restarted.")


@app.command()
@with_client
async def rename(client: Client, node: NodeName, new_name: str) -> None:
    """Rename a node, even while it works. History and queue stay; the old name redirects."""
    await client.rename_node(node, new_name)
    note(f"{node} is now called {new_name}.")


@app.command()
@with_client
async def rm(client: Client, node: NodeName, yes: Yes = False) -> None:
    """Delete a node, with its key and conversations. Its tasks and working directory stay."""
    if not yes:
        confirm(f"{node_deletion(await client.local_data(node))} Delete {node}?", yes)
    kept = await client.delete_node(node)
    note(f"{node} is deleted. {kept or ''}".strip())
