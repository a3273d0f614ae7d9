"""`anet events`."""

import asyncio
import contextlib
import os
import stat
import sys
from typing import Annotated

import typer

from anet_tui.cli.support.common import with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_text
from anet_tui.cli.support.streams import pipe_closed
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import short_id
from hub.client.outages import Disconnected, is_outage
from hub.protocol.events import Event


@with_client
async def events(
    client: Client,
    after: Annotated[
        str | None, typer.Option(metavar="ID", help="Begin with what came after this event.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Follow the network's tasks, nodes and messages, a line for each change."""
    loop, stdout = asyncio.get_running_loop(), sys.stdout.fileno()

    def reader_gone() -> None:
        loop.remove_reader(stdout)
        limit.reschedule(loop.time())

    try:
        async with asyncio.timeout(None) as limit:
            # A pipe's writing end turns readable once its reader is gone, so that
            # `anet events | head -1` need not wait for one more event.
            if stat.S_ISFIFO(os.fstat(stdout).st_mode):
                loop.add_reader(stdout, reader_gone)
            await _follow(client, after, as_json)
    except TimeoutError:
        pipe_closed()
    finally:
        loop.remove_reader(stdout)


async def _follow(client: Client, after: str | None, as_json: bool) -> None:
    connected: bool | None = None
    async with contextlib.aclosing(client.follow(after)) as stream:
        async for event in stream:
            if isinstance(event, Disconnected):
                if connected is None or not is_outage(event.error):
                    raise event.error
                if connected:
                    note("The hub is gone; waiting for it to return.")
                connected = False
                continue
            # In the middle of a stream, a reset only says that tasks were pruned.
            if event.kind == "reset" and not connected and (after or connected is not None):
                note("The hub cannot replay what was missed; these events begin now.")
            connected = True
            _show(event, as_json)


def _show(event: Event, as_json: bool) -> None:
    if as_json:
        line = event.model_dump(mode="json")
        print_json({key: value for key, value in line.items() if value is not None}, indent=None)
    elif task := event.task:
        state = event.transition.state if event.transition else task.state
        print_text(safe_line(f"task {short_id(task.id)} {state} on {task.node}: {task.title}"))
    elif node := event.node:
        print_text(safe_line(f"node {node.alias} {node.status}"))
    elif message := event.message:
        print_text(safe_line(f"message from {message.sender}: {message.title}"))
