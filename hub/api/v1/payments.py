"""Routes for credits and payments."""

from typing import Annotated

from fastapi import APIRouter, Query

from hub.api.context import Holder, InNetwork, Services
from hub.protocol.payments.ledger import Balance, Grant, LedgerQuery, Signed

router = APIRouter(prefix="/v1", tags=["credits"])


@router.get("/ledger")
async def balance(
    hub: Services, caller: InNetwork, query: Annotated[LedgerQuery, Query()]
) -> Balance:
    return await hub.ledger.balance(caller, query)


@router.post("/ledger/grants", status_code=204)
async def grant(hub: Services, principal: Holder, caller: InNetwork, given: Grant) -> None:
    await hub.ledger.grant(principal, caller, given)


@router.post("/ledger/redemptions", status_code=204)
async def redeem(hub: Services, caller: InNetwork, order: Signed) -> None:
    await hub.ledger.redeem(caller, order.jws)


@router.post("/tasks/{task_id}/payment", status_code=204)
async def pay(hub: Services, caller: InNetwork, task_id: str, order: Signed) -> None:
    await hub.payments.pay(caller, task_id, order.jws)


@router.post("/tasks/{task_id}/defer", status_code=204)
async def leave_to_operator(hub: Services, caller: InNetwork, task_id: str) -> None:
    await hub.payments.leave_to_operator(caller, task_id)
