"""`anet messages`."""

from anet_tui.cli.support.common import Limit, NodeOption, with_client
from anet_tui.cli.support.output import AsJson, print_json, print_table
from anet_tui.client.client import Client
from anet_tui.formatting.values import age
from hub.protocol.base import build
from hub.protocol.messages import MessageFilter, MessageSummary


@with_client
async def messages(
    client: Client, node: NodeOption = None, limit: Limit = 50, as_json: AsJson = False
) -> None:
    """List messages, newest first. --json has their full text."""
    found = (await client.hub.messages(build(MessageFilter, node=node, limit=limit))).messages
    if as_json:
        return print_json([await client.hub.message(message.id) for message in found])
    empty = "No messages; `anet message NODE TEXT` leaves one."
    return print_table(["AGE", "FROM", "TO", "STATE", "TEXT"], map(_row, found), empty)


def _row(message: MessageSummary) -> list[str]:
    state = "delivered" if message.delivered_at else "queued"
    title = message.title if message.readable else "(private)"
    return [age(message.created_at), message.sender, message.to, state, title]
