"""The daemon's channels, with what they need of its nodes."""

import contextlib
from collections.abc import AsyncIterator

from starlette.types import ASGIApp

from anet_tui.daemon.sockets import hub_socket, serving
from channels.context import HubFactory
from channels.lender import Lender
from channels.service import Channels
from node.fleet import Fleet


@contextlib.asynccontextmanager
async def open_channels(fleet: Fleet, hubs: HubFactory) -> AsyncIterator[Channels]:
    async with Channels.open(fleet.home, hubs, fleet.processes_of("channels")) as channels:
        fleet.lending.open(Lender(channels, _on_loopback).equip)
        yield channels


@contextlib.asynccontextmanager
async def _on_loopback(app: ASGIApp) -> AsyncIterator[str]:
    with hub_socket("127.0.0.1", 0) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with serving(app, listener):
            yield address
