"""Removing old finished tasks."""

from fastapi import APIRouter

from hub.api.context import Holder, Services
from hub.protocol.pruning import Pruned, PruneOrder

router = APIRouter(prefix="/v1/prune", tags=["operations"])


@router.post("")
async def prune(hub: Services, principal: Holder, order: PruneOrder) -> Pruned:
    return await hub.pruning.step(principal, order)
