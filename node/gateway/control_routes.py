"""The control socket's routes for the gateway."""

from typing import Any

from fastapi import APIRouter

from node.gateway.gateway import Gateway
from node.gateway.settings import GatewayStatus, IssuedToken, NewClient, PairingCode

_WAIT_SECONDS = 50  # Within the patience of the socket's client.


def gateway_routes(gateway: Gateway) -> APIRouter:
    router = APIRouter(prefix="/gateway")

    @router.get("")
    async def status(after: str = "") -> GatewayStatus:
        return await gateway.status_after(after, _WAIT_SECONDS)

    @router.post("/start")
    async def start(changes: dict[str, Any]) -> GatewayStatus:
        await gateway.start(changes)
        return gateway.status()

    @router.post("/stop", status_code=204)
    async def stop() -> None:
        await gateway.stop()

    @router.post("/pair")
    async def pair() -> PairingCode:
        return gateway.pair()

    @router.post("/unbind", status_code=204)
    async def unbind() -> None:
        gateway.grants.unbind()

    @router.post("/clients")
    async def authorize(new: NewClient) -> IssuedToken:
        return gateway.authorize(new)

    @router.delete("/clients", status_code=204)
    async def revoke(holder: str) -> None:
        gateway.grants.revoke(holder)

    return router
