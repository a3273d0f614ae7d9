"""The route for full-text search."""

from typing import Annotated

from fastapi import APIRouter, Query

from hub.api.context import InNetwork, Services
from hub.protocol.search import SearchPage, SearchQuery

router = APIRouter(prefix="/v1/search", tags=["search"])


@router.get("")
async def search(
    hub: Services, caller: InNetwork, wanted: Annotated[SearchQuery, Query()]
) -> SearchPage:
    return await hub.search.page(caller, wanted)
