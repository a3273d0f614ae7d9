"""Routes with which users manage nodes. An alias goes in the query or body, never in a path."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query

from hub.api.context import Holder, InNetwork, Services
from hub.protocol.base import Name
from hub.protocol.nodes.inbound import Inbound, InboundOrder
from hub.protocol.nodes.models import (
    LogQuery,
    Node,
    NodeCredentials,
    NodeOrder,
    PauseOrder,
    Registration,
)

router = APIRouter(prefix="/v1/nodes", tags=["nodes"])


@router.get("", response_model=list[Node])
async def list_nodes(hub: Services, caller: InNetwork) -> Sequence[Node]:
    return await hub.registry.all(caller)


@router.get("/find")
async def find_node(hub: Services, caller: InNetwork, node: Annotated[Name, Query()]) -> Node:
    return await hub.registry.find(caller, node)


@router.post("")
async def register_node(hub: Services, caller: InNetwork, node: Registration) -> NodeCredentials:
    return await hub.registry.register(caller, node)


@router.delete("", status_code=204)
async def delete_node(hub: Services, caller: InNetwork, node: Annotated[Name, Query()]) -> None:
    await hub.registry.delete(caller, node)


@router.post("/control", status_code=204)
async def control_node(hub: Services, caller: InNetwork, order: NodeOrder) -> None:
    await hub.requests.control(caller, order.node, order.action)


@router.post("/pause", response_model=list[Node])
async def pause_nodes(
    hub: Services, caller: InNetwork, holder: Holder, order: PauseOrder
) -> Sequence[Node]:
    return await hub.pauses.pause(caller, order.node, holder.callers.values())


@router.post("/resume", response_model=list[Node])
async def resume_nodes(
    hub: Services, caller: InNetwork, holder: Holder, order: PauseOrder
) -> Sequence[Node]:
    return await hub.pauses.resume(caller, order.node, holder.callers.values())


@router.get("/logs")
async def node_logs(
    hub: Services, caller: InNetwork, query: Annotated[LogQuery, Query()]
) -> dict[str, str]:
    return {"text": await hub.requests.logs(caller, query.node, query.lines)}


@router.post("/inbound")
async def change_inbound(hub: Services, caller: InNetwork, order: InboundOrder) -> Inbound:
    return await hub.requests.change_inbound(caller, order.node, order.change)
