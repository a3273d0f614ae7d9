"""Routes for the hub's operator: health, metrics and the recent log."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from hub.api.commhub.routes.common import Limit
from hub.api.context import Holder, Services
from hub.protocol.base import Stamp, stamp
from hub.protocol.nodes.models import NodeStatus
from hub.protocol.tasks.lifecycle import State
from hub.services.callers import Principal

router = APIRouter(tags=["operations"])

LOG_CAPACITY = 500


class RecentLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: deque[dict[str, Any]] = deque(maxlen=LOG_CAPACITY)

    def emit(self, record: logging.LogRecord) -> None:
        moment = datetime.fromtimestamp(record.created, UTC)
        self.lines.append(
            {"ts": moment, "level": record.levelname.lower(), "line": record.getMessage()}
        )


@router.get("/health")
async def health(hub: Services, request: Request, response: Response) -> dict[str, Any]:
    """Open to all, and 503 without the database. A token adds its networks' connected nodes.

    `problem` is there while the hub cannot take work. With a full disk the status is still 200,
    since results have to reach the hub.
    """
    reachable = await hub.database_is_reachable()
    response.status_code = 200 if reachable else 503
    body: dict[str, Any] = {
        "ok": reachable,
        "database": "reachable" if reachable else "unreachable",
        "version": request.app.version,
        "api_version": "v3",
        "transport": "streamable-http",
        "sessions_count": hub.presences.online,
        "sse_connections": hub.presences.connected,
        "auth": "user-token",
        "security": "secured",
        "tmux": False,
        "v3_auth": True,
        "multi_network": True,
        "license": None,
        "time": time.time(),
        "uptime": round(time.monotonic() - request.app.state.started),
    }
    if problem := hub.health.public_problem(reachable):
        body["problem"] = {"reason": problem.reason, "message": problem.message} | problem.facts
        if not reachable:
            body |= problem.to_json()
    principal: Principal | None = getattr(request.state, "principal", None)
    if principal and reachable:
        body["sse_sessions"] = {
            f"{node.network_id}:{node.alias}": streams
            for caller in principal.callers.values()
            for node in await hub.registry.all(caller)
            if (streams := hub.bus.listeners(node.id))
        }
    return body


@router.get("/api/server-logs")
async def server_logs(
    request: Request, principal: Holder, since: Stamp | None = None, limit: Limit = 200
) -> dict[str, Any]:
    principal.require_hub_admin()
    lines = [line for line in request.app.state.log.lines if since is None or line["ts"] >= since]
    logs = [line | {"ts": stamp(line["ts"])} for line in lines[::-1][:limit]]
    return {"ok": True, "logs": logs, "capacity": LOG_CAPACITY}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(hub: Services, principal: Holder, request: Request) -> Response:
    """Prometheus metrics for the whole hub, for its admin."""
    from prometheus_client import CollectorRegistry, Gauge, exposition

    registry = CollectorRegistry()

    def gauge(name: str, text: str, label: str, keys: Iterable[str], counts: Counter[str]) -> None:
        family = Gauge(name, text, [label], registry=registry)
        for key in keys:
            family.labels(key).set(counts[key])

    tasks, nodes = await hub.reports.hub_counts(principal)
    gauge("anet_tasks", "Stored tasks.", "state", State, tasks)
    gauge("anet_nodes", "Nodes.", "status", NodeStatus, nodes)
    uptime = time.monotonic() - request.app.state.started
    Gauge("anet_streams", "Open event streams and waits.", registry=registry).set(hub.bus.streams)
    Gauge("anet_uptime_seconds", "Time since the start.", registry=registry).set(uptime)
    return Response(
        exposition.generate_latest(registry), media_type=exposition.CONTENT_TYPE_PLAIN_0_0_4
    )
