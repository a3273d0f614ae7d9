"""The router factory and parameter types that CommHub's routes share."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from hub.api.commhub import scope
from hub.api.context import Holder
from hub.services.callers import Caller


def routes(tag: str) -> APIRouter:
    return APIRouter(prefix="/api", tags=[f"CommHub: {tag}"])


async def _readers(principal: Holder, network_id: str | None = None) -> list[Caller]:
    return scope.readers(principal, network_id)


async def _member(principal: Holder, network_id: str) -> Caller:
    return principal.within(network_id)


Readers = Annotated[list[Caller], Depends(_readers)]
Member = Annotated[Caller, Depends(_member)]
Limit = Annotated[int, Query(ge=1, description="Past the route's maximum, that is used.")]
Word = Annotated[str | None, Query(max_length=200)]
