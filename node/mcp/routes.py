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
from node.node_client import NodeClient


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

    async def client_of(member: Annotated[FleetMember, Depends(holder)]) -> NodeClient:
        return NodeClient.of(fleet, member.aid or member.folder.alias)

    Holder = Annotated[FleetMember, Depends(holder)]
    AsNode = Annotated[NodeClient, Depends(client_of)]
    router = APIRouter(prefix=ROUTE_PREFIX, dependencies=[Depends(holder)])

    @router.post("/agents/list")
    async def list_agents(client: AsNode, given: arguments.AgentSearch) -> Json:
        return await agents.search(client, given)

    @router.post("/agents/card")
    async def get_agent_card(client: AsNode, given: arguments.OneAgent) -> Json:
        return await agents.card(client, given.aid)

    @router.post("/tasks/send")
    async def send_message(client: AsNode, given: arguments.SendArguments) -> Json:
        return await tasks.send(client, given)

    @router.post("/tasks/wait")
    async def wait_task(client: AsNode, given: arguments.WaitArguments) -> Json:
        return await tasks.wait(client, given)

    @router.post("/tasks/get")
    async def get_task(client: AsNode, given: arguments.ReadArguments) -> Json:
        return await tasks.read(client, given.task_id, given.history_length)

    @router.post("/tasks/list")
    async def list_tasks(client: AsNode, given: arguments.TaskSearch) -> Json:
        return await tasks.search(client, given)

    @router.post("/tasks/cancel")
    async def cancel_task(client: AsNode, given: arguments.TaskArguments) -> Json:
        return await tasks.cancel(client, given.task_id)

    @router.post("/tasks/reply")
    async def reply_task(client: AsNode, given: arguments.Replying) -> Json:
        return await tasks.reply(client, given)

    @router.post("/tasks/arrivals")
    async def next_arrivals(
        member: Holder, client: AsNode, given: arrivals.Position
    ) -> arrivals.Arrivals:
        assert member.credentials, "a running node has been registered"
        owner = operator(member.credentials.network_id)
        return await arrivals.next_arrivals(client, owner, given, stopping)

    @router.post("/tasks/pay")
    async def answer_quote(
        client: AsNode, decision: Literal["submit", "reject"], given: arguments.Paying
    ) -> Json:
        decide = payments.submit if decision == "submit" else payments.reject
        return await decide(client, given)

    @router.post("/balance")
    async def get_balance(client: AsNode) -> Json:
        return await payments.balance(client)

    @router.post("/evidence")
    async def audit(client: AsNode, given: arguments.Auditing) -> Json:
        return await own_node.evidence(client, given)

    @router.post("/status")
    async def node_status(member: Holder, client: AsNode) -> Json:
        return own_node.status(client, member.folder)

    @router.post("/inbound/pending")
    async def inbound_pending(member: Holder, client: AsNode) -> Json:
        return await own_node.pending(client, fleet.owner_of(member))

    return router
