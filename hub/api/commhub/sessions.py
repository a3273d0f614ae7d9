"""Convert nodes to CommHub's session format."""

import time
from typing import Any

from hub.api.commhub import scope
from hub.protocol.base import stamp
from hub.protocol.commhub import WorkerReport
from hub.protocol.nodes.models import NodeStatus
from hub.protocol.servers import HostSample, ProcessSample
from hub.services import access
from hub.services.callers import Caller
from hub.services.hub import Hub
from hub.services.servers import STALE_SECONDS
from hub.store.records import NodeRecord

Session = dict[str, Any]

_UNSAID = dict.fromkeys(WorkerReport.model_fields.keys() - {"node_name"})
_NO_HOST, _NO_PROCESS = HostSample(), ProcessSample()


def status_of(node: NodeRecord) -> str:
    if node.status in (NodeStatus.OFFLINE, NodeStatus.STOPPED):
        return "offline"
    if node.status is NodeStatus.PAUSED:
        return "blocked"
    said = (node.report or {}).get("status")
    return said if said in ("blocked", "waiting_input") else node.status.value


def health_of(node: NodeRecord) -> str:
    if status_of(node) == "offline" or node.last_seen_at is None:
        return "offline"
    return "stale" if time.time() - node.last_seen_at.timestamp() > STALE_SECONDS else "online"


def public_id(node: NodeRecord) -> str:
    return str((node.report or {}).get("node_id") or node.id)


def names_of(node: NodeRecord) -> dict[str, str]:
    return {
        "node_id": public_id(node),
        "node_name": (node.report or {}).get("node_name") or node.alias,
        "alias": node.alias,
        "network_id": node.network_id,
    }


def server_of(node: NodeRecord) -> str | None:
    return (node.report or {}).get("server") or node.host


def process_shape(process: ProcessSample | None) -> dict[str, Any]:
    shape = {name: getattr(process or _NO_PROCESS, name) for name in ProcessSample.model_fields}
    return shape | {"rss_mb": shape["rss_bytes"] and round(shape["rss_bytes"] / 2**20, 1)}


def session_shape(caller: Caller, node: NodeRecord, host: HostSample | None) -> Session:
    said = _UNSAID | {key: value for key, value in (node.report or {}).items() if key in _UNSAID}
    if not access.may_read_node(caller, node):
        said |= {"task": None, "output": None}
    machine = dict(host or _NO_HOST) | {"hostname": node.host}
    process, seen = process_shape(node.process), stamp(node.last_seen_at or node.created_at)
    return {
        **said,
        **machine,
        **{f"process_{name}": value for name, value in process.items()},
        "resume_id": said["resume_id"] or node.id,
        "alias": node.alias,
        "status": status_of(node),
        "node_id": public_id(node),
        "network_id": node.network_id,
        "server": server_of(node),
        "agent": said["agent"] or (node.aid and f"anet:{node.runtime}"),
        "model": node.model,
        "project_dir": node.workdir,
        "runtime": node.runtime,
        "host": machine,
        "process_telemetry": process,
        "registered_at": stamp(node.created_at),
        "updated_at": seen,
        "last_seen_at": seen,
    }


async def sessions(hub: Hub, callers: list[Caller]) -> list[Session]:
    async def of_network(caller: Caller) -> list[Session]:
        hosts = await hub.servers.samples(caller)
        return [
            session_shape(caller, node, hosts.get((node.owner_id, node.host)))
            for node in await hub.registry.all(caller)
            if node.last_seen_at  # A token that was made but never used is no session.
        ]

    found = await scope.gather(callers, of_network)
    return sorted(found, key=lambda session: session["updated_at"], reverse=True)


async def own_id(hub: Hub, caller: Caller, name: str) -> str:
    """Map a worker's self-chosen id or name to our node id. Return an unknown name unchanged."""
    nodes = await hub.registry.all(caller)
    named = [node for node in nodes if name in (node.id, node.alias)]
    chosen = [n for n in nodes if name in (public_id(n), (n.report or {}).get("node_name"))]
    chosen.sort(key=lambda node: node.owner_id != caller.user_id)
    return next((node.id for node in named + chosen), name)
