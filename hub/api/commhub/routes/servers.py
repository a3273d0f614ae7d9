"""CommHub's routes for hosts and their health."""

from hub.api.commhub import scope
from hub.api.commhub.errors import naming
from hub.api.commhub.routes.common import Readers, routes
from hub.api.commhub.sessions import health_of, process_shape, session_shape
from hub.api.commhub.shared_calls import Body
from hub.api.context import Services
from hub.protocol.base import stamp
from hub.protocol.errors import Reason
from hub.protocol.servers import Bucket, HostReadings, Server

router = routes("servers")

_NOT_FOUND = {Reason.NOT_FOUND: "server not found"}


def _readings(server: Server) -> Body:
    return {name: getattr(server, name) for name in (*HostReadings.model_fields, "cpu_pct")}


def _place(server: Server) -> Body:
    return {"hostname": server.hostname, "ip": server.ip, "agent_count": len(server.agents)}


def _bucket(bucket: Bucket) -> Body:
    # CommHub's manual and its source spell these two differently.
    spelled = {"disk_avail_min": bucket.disk_avail_gb, "disk_used_max": bucket.disk_used_gb}
    return bucket.model_dump(mode="json") | spelled


@router.get("/servers")
async def list_servers(hub: Services, callers: Readers) -> list[Body]:
    return [
        {**_place(server), **_readings(server), "last_seen": stamp(server.last_seen)}
        for server in await scope.gather(callers, hub.servers.all)
    ]


@router.get("/server/{host}/health")
async def server_health(hub: Services, callers: Readers, host: str) -> Body:
    with naming(_NOT_FOUND):
        _, health = await scope.locate(callers, lambda caller: hub.servers.health(caller, host))
    server = health.server
    return {
        "ok": True,
        "host": host,
        **_place(server),
        "alert_level": server.alert_level,
        "alerts": server.alerts,
        "latest": {**_readings(server), "last_seen": stamp(server.last_seen)},
        "history": {span: list(map(_bucket, buckets)) for span, buckets in health.history.items()},
    }


@router.get("/server/{host}/agents")
async def server_agents(hub: Services, callers: Readers, host: str) -> Body:
    with naming(_NOT_FOUND):
        caller, server = await scope.locate(callers, lambda caller: hub.servers.find(caller, host))
    on_server = {agent.node_id: agent for agent in server.agents}
    agents = []
    for node in await hub.registry.all(caller):
        if node.id in on_server:
            session, process = session_shape(caller, node, None), process_shape(on_server[node.id])
            flat = {f"process_{name}": value for name, value in process.items()}
            agents.append(
                {
                    name: session[name]
                    for name in ("alias", "runtime", "model", "status", "task", "progress")
                }
                | {"raw_agent": session["agent"], "last_seen": session["last_seen_at"]}
                | {"health": health_of(node), "hostname": server.hostname, "ip": server.ip}
                | {"telemetry": _readings(server) | flat, "process_telemetry": process}
            )
    return {"ok": True, "host": host, "agent_count": len(agents), "agents": agents}
