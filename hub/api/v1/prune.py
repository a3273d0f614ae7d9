"""Routes for removing old finished tasks."""

from fastapi import APIRouter, Request

from hub.api.context import Holder, Services
from hub.client.http import NETWORK_HEADER
from hub.protocol.prune import PastPrune, Pruned, PruneOrder, PruneStatus, StoredIds

router = APIRouter(prefix="/v1/prune", tags=["operations"])


@router.post("")
async def prune(hub: Services, principal: Holder, order: PruneOrder) -> Pruned:
    return await hub.pruner.step(principal, order)


@router.get("")
async def past_prunes(hub: Services, principal: Holder) -> list[PastPrune]:
    return await hub.pruner.past(principal)


@router.post("/fates")
async def fates(hub: Services, principal: Holder, request: Request, held: StoredIds) -> PruneStatus:
    return await hub.pruner.status(principal, request.headers.get(NETWORK_HEADER), held)
