"""The hub's HTTP application."""

import contextlib
import logging
import time
from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from starlette.routing import Route

from hub.api import health
from hub.api.a2a.endpoint import A2aEndpoint
from hub.api.allowed_hosts import KnownHosts
from hub.api.commhub import events
from hub.api.commhub.mcp_endpoint import McpEndpoint
from hub.api.commhub.routes import auth, networks
from hub.api.commhub.routes import nodes as commhub_nodes
from hub.api.commhub.routes import servers as commhub_servers
from hub.api.commhub.routes import tasks as commhub_tasks
from hub.api.errors import REFUSED, translate_errors
from hub.api.middleware import PUBLIC_PATHS, Gate
from hub.api.v1 import (
    accounts,
    approvals,
    directory,
    files,
    messages,
    network,
    nodes,
    payments,
    prune,
    reports,
    schedules,
    search,
    servers,
    tasks,
    work,
)
from hub.services.hub import Hub

_NATIVE = (
    search,
    reports,
    tasks,
    payments,
    directory,
    files,
    approvals,
    messages,
    nodes,
    work,
    network,
    servers,
    schedules,
    prune,
    accounts,
    health,
)
_COMMHUB = (auth, networks, commhub_tasks, commhub_nodes, commhub_servers, events)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the token scheme to the document. `Gate` checks tokens, so no route declares it."""
        if self.openapi_schema is None:
            document = get_openapi(title=self.title, version=self.version, routes=self.routes)
            document["components"]["securitySchemes"] = {
                "token": {"type": "http", "scheme": "bearer"}
            }
            for path, methods in document["paths"].items():
                for operation in methods.values():
                    operation["security"] = [] if path in PUBLIC_PATHS else [{"token": []}]
            self.openapi_schema = document
        return self.openapi_schema


@contextlib.asynccontextmanager
async def open_app(hub: Hub, hosts: KnownHosts) -> AsyncIterator[FastAPI]:
    app = _App(
        title="anet hub",
        version=version("anet-tui"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # That guards cookies. We take none, and `curl -d` sends JSON under another type.
        strict_content_type=False,
        responses={"4XX": REFUSED},
    )
    app.state.hub, app.state.started, app.state.log = hub, time.monotonic(), health.RecentLog()
    mcp = McpEndpoint(hub)
    # Routes are tried in order, so the busiest come first.
    app.router.routes[:0] = [Route("/mcp", mcp, methods=["POST"]), *A2aEndpoint(hub).routes]
    for routes in (*_NATIVE, *_COMMHUB):
        app.include_router(routes.router)
    translate_errors(app)
    app.add_middleware(Gate, authenticator=hub.authenticator, hosts=hosts)
    logging.getLogger().addHandler(app.state.log)
    try:
        async with contextlib.aclosing(mcp):
            yield app
    finally:
        logging.getLogger().removeHandler(app.state.log)
