"""The daemon: a hub, this machine's nodes, and the control socket."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version

from anet_tui.daemon import prune
from anet_tui.daemon.control import control_app
from anet_tui.daemon.hub import HubSide, open_hub
from anet_tui.daemon.lock import hold_lock
from anet_tui.daemon.relay import RelaySide
from anet_tui.daemon.sockets import control_socket, serving, serving_on_loopback
from anet_tui.formatting.advice import with_advice
from anet_tui.formatting.values import counted
from anet_tui.settings import HomeConfig
from channels.context import HubFactory
from channels.service import Channels
from channels.tools.run_tools import RunTools
from hub.client.hub_client import HubClient
from hub.protocol.errors import AnetError, Reason
from hub.protocol.servers import SAMPLE_SECONDS
from hub.support.background import Background, failing
from hub.support.open_files import own_shortage
from node.control.overview import as_hub_sees, local_nodes
from node.control.status import DaemonProblem, DaemonStatus
from node.fleet import Fleet
from node.gateway.gateway import Gateway
from node.home import Home
from node.telemetry import Telemetry

VERSION = version("anet-tui")
_HUB_SECONDS = 3
# The hub, a token or a channel is asked afresh for these, while a loop only knows its last try.
_CHECKED_ELSEWHERE = (Reason.HUB_UNREACHABLE, Reason.UNAUTHORIZED, Reason.NETWORK_DENIED)


async def problems(hub: HubSide, fleet: Fleet, reachable: bool) -> list[DaemonProblem]:
    """List the daemon's problems. `reachable` is whether its own hub reaches its database."""
    of_hub = hub.own.health.problem(reachable) if hub.own else await _ask_joined(hub)
    found = [(check, e) for check, e in (("hub", of_hub), ("limits", own_shortage())) if e]
    explained = {*_CHECKED_ELSEWHERE, *(error.reason for _, error in found)}
    of_nodes = {member.node.background for member in fleet.members if member.node}
    by_cause = {
        loop.cause: loop.problem()
        for loop in reversed(failing())
        if loop.owner not in of_nodes and not (loop.refusal and loop.refusal.reason in explained)
    }
    found += [("job", error) for error in reversed(by_cause.values())]
    return [
        DaemonProblem(check=check, reason=e.reason, message=with_advice(e)) for check, e in found
    ]


async def _ask_joined(hub: HubSide) -> AnetError | None:
    try:
        async with asyncio.timeout(_HUB_SECONDS):
            return await HubClient(hub.access.connection).problem()
    except AnetError as error:
        return error
    except TimeoutError:
        return AnetError(
            Reason.HUB_UNREACHABLE,
            f"The hub at {hub.url} did not answer within {_HUB_SECONDS} s; check that it runs, "
            "with `anet status` on its machine.",
        )


@contextlib.asynccontextmanager
async def open_channels(fleet: Fleet, hubs: HubFactory) -> AsyncIterator[Channels]:
    async with Channels.open(fleet.home, hubs, fleet.processes_of("channels")) as channels:
        fleet.channel_tools.open(RunTools(channels, serving_on_loopback).equip)
        yield channels


@dataclass
class Daemon:
    home: Home
    hub: HubSide
    fleet: Fleet
    channels: Channels
    telemetry: Telemetry
    persistent: bool
    closing: asyncio.Event = field(default_factory=asyncio.Event)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, home: Home, *, persistent: bool = True, **listening: object
    ) -> AsyncIterator["Daemon"]:
        """Start the daemon. On exit, nodes stop before the hub, so it learns how runs ended."""
        home.create()
        with hold_lock(home), control_socket(home) as control:
            async with (
                open_hub(home, listening) as hub,
                Fleet.open(home, hub.access) as fleet,
                open_channels(fleet, hub.operator) as channels,
                Background() as background,
            ):
                daemon = cls(home, hub, fleet, channels, Telemetry(fleet, home.path), persistent)
                report = daemon.telemetry.report
                background.every(SAMPLE_SECONDS, report, "Reporting host health", at_once=True)
                async with (
                    serving(control_app(daemon), control),
                    daemon.relay.running(),
                    daemon.gateway.running(),
                ):
                    catching_up = background.every(
                        prune.POLL_SECONDS,
                        daemon.eraser.catch_up,
                        "Removing what the hub has pruned",
                        at_once=True,
                    )
                    try:
                        yield daemon
                    finally:
                        catching_up.cancel()
                        channels.changes.close()  # Open streams would hold the server up.
                        daemon.closing.set()

    @cached_property
    def eraser(self) -> prune.Eraser:
        return prune.Eraser(self)

    @cached_property
    def gateway(self) -> Gateway:
        return Gateway(self.fleet, self.hub.operator)

    @cached_property
    def relay(self) -> RelaySide:
        return RelaySide(self.home)

    async def status(self) -> DaemonStatus:
        reachable = not self.hub.own or await self.hub.own.database_is_reachable()
        nodes, found = await asyncio.gather(
            local_nodes(self.fleet, with_advice), problems(self.hub, self.fleet, reachable)
        )
        status = DaemonStatus(
            hub=self.hub.url,
            pid=os.getpid(),
            nodes=nodes,
            version=VERSION,
            home=str(self.home.path),
            persistent=self.persistent,
            problems=found,
        )
        if self.hub.own and self.hub.database:
            status["database"] = {"url": str(self.hub.database), "reachable": reachable}
        return status

    async def dependents(self) -> list[str]:
        members = self.fleet.members
        here = {member.aid for member in members}
        queued = sum(node.queued for node in await as_hub_sees(self.fleet) if node.aid in here)
        counts = {
            "running task": sum(member.node.worker.running for member in members if member.node),
            "queued task": queued,
            "gateway": int(self.gateway.on),
            "relay": int(self.relay.on),
            "channel": len(self.channels.running),
        }
        if hub := self.hub.own:
            counts["remote node"] = hub.presences.online - sum(m.node is not None for m in members)
            # One viewer is the control room that asks.
            network_id = HomeConfig.read(self.home).network_id
            ours = 1 + self.channels.streams(network_id)
            counts["other viewer"] = hub.events.viewers(network_id or "") - ours
        return [counted(count, what) for what, count in counts.items() if count > 0]
