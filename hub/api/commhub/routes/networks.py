"""CommHub's routes for networks, members, invites and the audit log."""

from typing import Annotated

from fastapi import Body, Query

from hub.api.commhub.routes import common
from hub.api.commhub.task_shapes import Ok, StatusCount, task_counts
from hub.api.context import Holder, Services
from hub.protocol.accounts.audit import AuditQuery
from hub.protocol.accounts.models import (
    AuditPage,
    Invite,
    Member,
    Network,
    NetworkChange,
    NewInvite,
    NewNetwork,
    Role,
)
from hub.protocol.base import Model, Name

router = common.routes("networks")


class NetworkShape(Network):
    settings: None = None
    visibility: str = "private"
    max_members: None = None


class NetworksReply(Ok):
    networks: list[NetworkShape]


class Created(Ok):
    network_id: str
    network_name: str


class Stats(Model):
    nodes: int
    sessions: int
    tasks: list[StatusCount]


class OneNetwork(Ok):
    network: NetworkShape
    stats: Stats


class Members(Ok):
    members: list[Member]


class InviteCode(Ok):
    invite_code: str


class InvitesReply(Ok):
    invites: list[Invite]


class JoinedReply(Ok):
    network_id: str
    role: Role | None


class AuditLog(AuditPage, Ok):
    count: int


@router.get("/networks")
async def list_networks(hub: Services, principal: Holder) -> NetworksReply:
    return NetworksReply(
        networks=[NetworkShape(**dict(n)) for n in await hub.networks.all(principal)]
    )


@router.post("/networks")
async def create_network(hub: Services, principal: Holder, new: NewNetwork) -> Created:
    return Created(network_id=await hub.networks.create(principal, new), network_name=new.name)


@router.post("/networks/join")
async def join_network(
    hub: Services, principal: Holder, invite_code: Annotated[Name, Body(embed=True)]
) -> JoinedReply:
    invite = await hub.invites.join(principal, invite_code)
    return JoinedReply(network_id=invite.network_id, role=invite.role)


@router.get("/networks/{network_id}")
async def get_network(hub: Services, principal: Holder, caller: common.Member) -> OneNetwork:
    network = await hub.networks.get(principal, caller.network_id)
    nodes = await hub.registry.all(caller)
    stats = Stats(
        nodes=len(nodes),
        sessions=sum(node.last_seen_at is not None for node in nodes),
        tasks=task_counts([await hub.reports.counts(caller)]),
    )
    return OneNetwork(network=NetworkShape(**dict(network)), stats=stats)


@router.put("/networks/{network_id}")
async def change_network(hub: Services, caller: common.Member, change: NetworkChange) -> Ok:
    await hub.networks.change(caller, change)
    return Ok()


@router.delete("/networks/{network_id}")
async def delete_network(hub: Services, caller: common.Member) -> Ok:
    await hub.networks.delete(caller)
    return Ok()


@router.get("/networks/{network_id}/members")
async def list_members(hub: Services, caller: common.Member) -> Members:
    return Members(members=await hub.networks.members(caller))


@router.post("/networks/{network_id}/members")
async def add_member(
    hub: Services,
    caller: common.Member,
    user_id: Annotated[Name, Body()],
    role: Annotated[Role, Body()] = Role.MEMBER,
) -> Ok:
    await hub.networks.add_member(caller, user_id, role)
    return Ok()


@router.put("/networks/{network_id}/members/{user_id}")
async def set_role(
    hub: Services, caller: common.Member, user_id: str, role: Annotated[Role, Body(embed=True)]
) -> Ok:
    await hub.networks.set_role(caller, user_id, role)
    return Ok()


@router.delete("/networks/{network_id}/members/{user_id}")
async def remove_member(hub: Services, caller: common.Member, user_id: str) -> Ok:
    await hub.networks.remove_member(caller, user_id)
    return Ok()


@router.post("/networks/{network_id}/invite")
async def create_invite(
    hub: Services, principal: Holder, network_id: str, new: NewInvite | None = None
) -> InviteCode:
    code = await hub.invites.create(principal, network_id, new or NewInvite())
    return InviteCode(invite_code=code)


@router.get("/networks/{network_id}/invites")
async def list_invites(hub: Services, caller: common.Member) -> InvitesReply:
    return InvitesReply(invites=await hub.invites.usable(caller))


@router.delete("/networks/{network_id}/invites/{invite_id}")
async def revoke_invite(hub: Services, caller: common.Member, invite_id: str) -> Ok:
    await hub.invites.revoke(caller, invite_id)
    return Ok()


@router.get("/audit-log")
async def audit_log(
    hub: Services, principal: Holder, wanted: Annotated[AuditQuery, Query()]
) -> AuditLog:
    page = await hub.audit.page(principal, wanted)
    return AuditLog(**dict(page), count=len(page.logs))
