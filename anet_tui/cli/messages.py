"""`anet messages`."""

from anet_tui.cli.support.common import Limit, NodeOption, print_models, with_client
from anet_tui.cli.support.output import AsJson, note, print_table
from anet_tui.client.client import Client
from anet_tui.formatting.values import age
from hub.protocol.base import build
from hub.protocol.messages import MessageFilter


@with_client
async def messages(
    client: Client, node: NodeOption = None, limit: Limit = 50, as_json: AsJson = False
) -> None:
    """List messages, newest first. --json has their full text."""
    found = (await client.hub.messages(build(MessageFilter, node=node, limit=limit))).messages
    if as_json:
        print_models([await client.hub.message(message.id) for message in found])
    elif not found:
        note("No messages; `anet message NODE TEXT` leaves one.")
    else:
        print_table(
            ["AGE", "FROM", "TO", "STATE", "TEXT"],
            (
                [
                    *(age(message.created_at), message.sender, message.to),
                    "delivered" if message.delivered_at else "queued",
                    message.title if message.readable else "(private)",
                ]
                for message in found
            ),
        )
