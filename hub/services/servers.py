"""Record and report the health of a network's machines."""

import time
from collections import defaultdict
from datetime import UTC, datetime

from hub.protocol.accounts.models import Role
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import NodeStatus
from hub.protocol.servers import (
    RANGES,
    Agent,
    AlertLevel,
    HostReport,
    HostSample,
    ProcessSample,
    Server,
    ServerHealth,
)
from hub.services.callers import Caller
from hub.services.events.bus import Bus, Hint
from hub.store.records import NodeRecord
from hub.store.servers import Host
from hub.store.store import Store
from hub.support.clock import earliest_now

STALE_SECONDS = 5 * 60
_DAY = 86_400
_FORGOTTEN_AFTER = 7 * _DAY
_WORST_FIRST: list[AlertLevel] = ["red", "yellow", "green"]


class Servers:
    def __init__(self, store: Store, bus: Bus) -> None:
        self._store = store
        self._bus = bus

    async def report(self, caller: Caller, report: HostReport) -> None:
        """Record a report from a user's daemon about that user's nodes."""
        caller.require_person(Role.MEMBER)
        await self.record(caller, report)

    async def record(self, caller: Caller, report: HostReport) -> None:
        if report.host.hostname:
            await self._store.hosts.record(caller.network_id, caller.user_id, report, time.time())
            self._bus.share(caller.network_id, Hint("servers"))

    async def all(self, caller: Caller) -> list[Server]:
        """List the network's servers, worst alert level first."""
        caller.require_person()
        nodes = defaultdict(list)
        for node in await self._store.nodes.all(caller.network_id):
            nodes[node.owner_id, node.host].append(node)
        servers = [
            _server(host, nodes[host.owner_id, host.hostname])
            for host in await self._store.hosts.all(caller.network_id)
        ]
        return sorted(servers, key=lambda s: (_WORST_FIRST.index(s.alert_level), s.hostname, s.id))

    async def find(self, caller: Caller, name: str) -> Server:
        """Find a server by id, host name or IP. Prefer the caller's own, then the last seen."""
        found = [s for s in await self.all(caller) if name in (s.id, s.hostname, s.ip)]
        if not found:
            raise AnetError(
                Reason.NOT_FOUND, f"There is no server {name[:80]!r}.", case="no_server"
            )
        return max(found, key=lambda s: (s.id == name, s.owner == caller.username, s.last_seen))

    async def health(self, caller: Caller, name: str) -> ServerHealth:
        server = await self.find(caller, name)
        seq = int(server.id.removeprefix("host_"))
        history = {span: await self._store.hosts.history(seq, *RANGES[span]) for span in RANGES}
        return ServerHealth(server=server, history=history)

    async def samples(self, caller: Caller) -> dict[tuple[str, str | None], HostSample]:
        """Return each host's latest sample, keyed by owner id and host name."""
        hosts = await self._store.hosts.all(caller.network_id)
        return {(host.owner_id, host.hostname): host.sample for host in hosts}

    async def prune(self) -> None:
        now = earliest_now()
        await self._store.hosts.prune(now - _DAY, now - _FORGOTTEN_AFTER)


def _server(host: Host, nodes: list[NodeRecord]) -> Server:
    alerts = _alerts(host.sample)
    stale = time.time() - host.last_seen > STALE_SECONDS
    if stale:
        alerts.append(("yellow", f"No report for over {STALE_SECONDS // 60} minutes"))
    alerts.sort(key=lambda alert: _WORST_FIRST.index(alert[0]))
    return Server(
        **dict(host.sample),
        id=f"host_{host.seq}",
        owner=host.owner,
        last_seen=datetime.fromtimestamp(host.last_seen, UTC),
        stale=stale,
        cpu_percent=host.sample.cpu_pct,
        alert_level=alerts[0][0] if alerts else "green",
        alerts=[text for _, text in alerts],
        agents=[_agent(node) for node in nodes],
    )


def _alerts(sample: HostSample) -> list[tuple[AlertLevel, str]]:
    alerts: list[tuple[AlertLevel, str]] = []
    if (cpu := sample.cpu_pct) is not None and cpu >= 60:
        alerts.append(("red" if cpu >= 80 else "yellow", f"CPU load is {cpu:.0f}%"))
    for what, free, red, yellow in (
        ("memory", sample.mem_avail_gb, 0.5, 1),
        ("disk", sample.disk_avail_gb, 1, 5),
    ):
        if free is not None and free < yellow:
            alerts.append(("red" if free < red else "yellow", f"{free:.1f} GB of {what} is free"))
    return alerts


def _agent(node: NodeRecord) -> Agent:
    process = (
        node.process if node.process and node.status is not NodeStatus.OFFLINE else ProcessSample()
    )
    if node.aid or process.in_flight_count is None:
        process = process.model_copy(update={"in_flight_count": node.running})
    return Agent(
        **dict(process),
        node_id=node.id,
        alias=node.alias,
        runtime=node.runtime,
        status=node.status,
        owner_id=node.owner_id,
        managed=node.aid is not None,
    )
