"""Routes for an account's storage, and for account administration."""

from fastapi import APIRouter

from hub.api.context import Holder, Services
from hub.protocol.accounts.models import Account, AccountList, AidAssignment
from hub.protocol.accounts.storage import QuotaChange

router = APIRouter(prefix="/v1", tags=["accounts"])


@router.get("/account")
async def own_account(hub: Services, principal: Holder) -> Account:
    return await hub.administration.own_account(principal)


@router.get("/accounts")
async def list_accounts(hub: Services, principal: Holder) -> AccountList:
    return await hub.administration.accounts(principal)


@router.put("/default-quota", status_code=204)
async def set_default_quota(hub: Services, principal: Holder, change: QuotaChange) -> None:
    await hub.administration.set_default_quota(principal, change.quota)


@router.put("/accounts/{user}/quota")
async def set_quota(hub: Services, principal: Holder, user: str, change: QuotaChange) -> Account:
    return await hub.administration.set_quota(principal, user, change.quota)


@router.post("/accounts/{user}/disable")
async def disable_account(hub: Services, principal: Holder, user: str) -> Account:
    return await hub.administration.set_disabled(principal, user, True)


@router.post("/accounts/{user}/enable")
async def enable_account(hub: Services, principal: Holder, user: str) -> Account:
    return await hub.administration.set_disabled(principal, user, False)


@router.post("/accounts/{user}/aids", status_code=204)
async def assign_aid(hub: Services, principal: Holder, user: str, given: AidAssignment) -> None:
    await hub.administration.assign_aid(principal, user, given.aid)


@router.delete("/accounts/{user}")
async def delete_account(hub: Services, principal: Holder, user: str) -> Account:
    return await hub.administration.delete(principal, user)
