"""Routes for machines and their health."""

from fastapi import APIRouter

from hub.api.context import InNetwork, Services
from hub.protocol.servers import HostReport, Server, ServerHealth

router = APIRouter(prefix="/v1/servers", tags=["servers"])


@router.get("")
async def list_servers(hub: Services, caller: InNetwork) -> list[Server]:
    return await hub.servers.all(caller)


@router.post("", status_code=204)
async def report_host(hub: Services, caller: InNetwork, report: HostReport) -> None:
    await hub.servers.report(caller, report)


@router.get("/health")
async def server_health(hub: Services, caller: InNetwork, server: str) -> ServerHealth:
    return await hub.servers.health(caller, server)
