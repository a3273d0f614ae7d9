"""FastAPI dependencies that give a route the services and the caller."""

from typing import Annotated

from fastapi import Depends, Request

from hub.client.http import NETWORK_HEADER
from hub.services.callers import Caller, Principal
from hub.services.hub import Hub


async def _hub(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


async def _principal(request: Request) -> Principal:
    principal: Principal = request.state.principal
    return principal


async def _caller(request: Request) -> Caller:
    return (await _principal(request)).within(request.headers.get(NETWORK_HEADER))


Services = Annotated[Hub, Depends(_hub)]
Holder = Annotated[Principal, Depends(_principal)]
InNetwork = Annotated[Caller, Depends(_caller)]
