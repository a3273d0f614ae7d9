"""The control socket's 14 routes for `anet mcp`. Each acts as the node that owns the token."""

import asyncio
import secrets
from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header

from hub.client.hub_client import HubClient
from hub.protocol.a2a import Json
from hub.protocol.errors import AnetError, Reason
from node.fleet import Fleet, FleetMember
from node.mcp import agents, arguments, arrivals, own_node, payments, tasks
from node.mcp.tools import ROUTE_PREFIX
from node.node_client import NodeClient, desk_of


def mcp_routes(
    fleet: Fleet, operator: Callable[[str | None], HubClient], stopping: asyncio.Event
) -> APIRouter:
    async def holder(authorization: Annotated[str, Header()] = "") -> FleetMember:
        shown = authorization.removeprefix("Bearer ").encode()
        for member in fleet.members:
            if member.mcp_token and secrets.compare_digest(member.mcp_token.encode(), shown):
                return member
        raise AnetError(
            Reason.UNAUTHORIZED,
            "The daemon does not know this token of `anet mcp`; `anet down` and `anet up` "
            "write a new one.",
        )

    async def desk(member: Annotated[FleetMember, Depends(holder)]) -> NodeClient:
        return desk_of(fleet, member.aid or member.folder.alias)

    Holder = Annotated[FleetMember, Depends(holder)]
    AtDesk = Annotated[NodeClient, Depends(desk)]
    router = APIRouter(prefix=ROUTE_PREFIX, dependencies=[Depends(holder)])

    @router.post("/agents/list")
    async def list_agents(desk: AtDesk, given: arguments.AgentSearch) -> Json:
        return await agents.search(desk, given)

    @router.post("/agents/card")
    async def get_agent_card(desk: AtDesk, given: arguments.OneAgent) -> Json:
        return await agents.card(desk, given.aid)

    @router.post("/tasks/send")
    async def send_message(desk: AtDesk, given: arguments.SendArguments) -> Json:
        return await tasks.send(desk, given)

    @router.post("/tasks/wait")
    async def wait_task(desk: AtDesk, given: arguments.WaitArguments) -> Json:
        return await tasks.wait(desk, given)

    @router.post("/tasks/get")
    async def get_task(desk: AtDesk, given: arguments.ReadArguments) -> Json:
        return await tasks.read(desk, given.task_id, given.history_length)

    @router.post("/tasks/list")
    async def list_tasks(desk: AtDesk, given: arguments.TaskSearch) -> Json:
        return await tasks.search(desk, given)

    @router.post("/tasks/cancel")
    async def cancel_task(desk: AtDesk, given: arguments.TaskArguments) -> Json:
        return await tasks.cancel(desk, given.task_id)

    @router.post("/tasks/reply")
    async def reply_task(desk: AtDesk, given: arguments.Replying) -> Json:
        return await tasks.reply(desk, given)

    @router.post("/tasks/arrivals")
    async def next_arrivals(
        member: Holder, desk: AtDesk, given: arrivals.Position
    ) -> arrivals.Arrivals:
        assert member.credentials, "a running node has been registered"
        owner = operator(member.credentials.network_id)
        return await arrivals.next_arrivals(desk, owner, given, stopping)

    @router.post("/tasks/pay")
    async def answer_quote(
        desk: AtDesk, decision: Literal["submit", "reject"], given: arguments.Paying
    ) -> Json:
        decide = payments.submit if decision == "submit" else payments.reject
        return await decide(desk, given)

    @router.post("/balance")
    async def get_balance(desk: AtDesk) -> Json:
        return await payments.balance(desk)

    @router.post("/evidence")
    async def audit(desk: AtDesk, given: arguments.Auditing) -> Json:
        return await own_node.evidence(desk, given)

    @router.post("/status")
    async def node_status(member: Holder, desk: AtDesk) -> Json:
        return own_node.status(desk, member.folder)

    @router.post("/inbound/pending")
    async def inbound_pending(member: Holder, desk: AtDesk) -> Json:
        return await own_node.pending(desk, fleet.owner_of(member))

    return router
