"""Protecting, rotating and recovering a node's key.

Each takes effect with one write of `identity.json`. All else follows from that file when the node
is next brought up, so a crash at any point leaves either the old identity or the new one.
"""

import asyncio
import contextlib

from hub.client.link import OwnerLink
from hub.protocol.base import check_alias
from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.identity.keys import KeyLog
from hub.protocol.identity.signing import Keys, unverified
from hub.protocol.nodes.models import Node
from node.config.definition import define
from node.config.folder import NodeFolder
from node.config.models import NodeDraft
from node.fleet import Fleet, FleetMember
from node.home_files import write_model
from node.identity.key import Identity, Recovery, rotated
from node.identity.recovery import (
    Protect,
    Recover,
    Rotate,
    protected_already,
    seal,
    unprotected,
    unseal,
)


async def protect(fleet: Fleet, name: str, order: Protect) -> None:
    async with fleet.changing:
        folder, notary = fleet.find(name).folder, fleet.running(name).notary
        identity = folder.identity()
        if identity.sealed:
            raise protected_already(folder.alias)
        recovery, log = folder.clear_recovery(), identity.key_log
        if recovery.commitment(len(log.events)) != log.events[-1].next_key_hash:
            raise AnetError(
                Reason.BAD_CONFIG,
                f"{folder.clear_recovery_file} is not this identity's; restore it from a backup.",
            )
        sealed = await asyncio.to_thread(seal, recovery, order.passphrase, identity.aid)
        write_model(folder.identity_file, identity.model_copy(update={"sealed": sealed}))
        folder.settle_recovery()
        await notary.note("identity.protected")


async def rotate(fleet: Fleet, name: str, order: Rotate) -> None:
    async with fleet.changing:
        member = fleet.find(name)
        current = member.folder.identity()
        if (sealed := current.sealed) is None:
            raise unprotected(member.folder.alias)
        recovery = await asyncio.to_thread(unseal, sealed, order.passphrase, current.aid)
        successor = None
        if order.new_passphrase:
            successor = Recovery.generate()
            sealed = await asyncio.to_thread(seal, successor, order.new_passphrase, current.aid)
        known = await _on_hub(fleet, current.aid)
        if known and not current.key_log.extends(known):
            raise AnetError(
                Reason.KEY_REPLACED,
                "The key was replaced elsewhere; take it back with `anet identity recover`.",
            )
        fresh = rotated(current.key_log, recovery, emergency=order.emergency, successor=successor)
        await _switch(fleet, member, fresh.model_copy(update={"sealed": sealed}))


async def recover(fleet: Fleet, order: Recover) -> None:
    file = order.file
    aid = Keys(file.key_log).aid
    recovery = await asyncio.to_thread(unseal, file.sealed, order.passphrase, aid)
    async with fleet.changing:
        owner, on_hub = await _place_of(fleet, aid, file.network_id)
        member = _remains_of(fleet, aid, on_hub)
        log = _latest(await _on_hub(fleet, aid), file.key_log, member)
        alias = check_alias(on_hub.alias if on_hub else order.alias or file.alias)
        fresh = rotated(log, recovery, emergency=True).model_copy(update={"sealed": file.sealed})
        if member:
            return await _switch(fleet, member, fresh, register_with=None if on_hub else owner)
        folder = _folder_for(fleet, alias, fresh, on_hub)
        try:
            await fleet.register(folder, owner)
        except AnetError as error:
            if error.reason is Reason.ALIAS_TAKEN and not on_hub:
                folder.remove()
                raise AnetError(
                    Reason.ALIAS_TAKEN,
                    f"Another node has the name {alias!r} or this AID; choose a name with --name, "
                    "or have the node with this AID deleted.",
                ) from None
        return _require_connected(await fleet.adopt(folder))


async def _switch(
    fleet: Fleet, member: FleetMember, identity: Identity, register_with: OwnerLink | None = None
) -> None:
    # Nothing is awaited since the rotation was dated, so the old key has signed nothing after it.
    write_model(member.folder.identity_file, identity)
    if emergency := identity.key_log.rotations[-1].emergency:
        member.mcp_token = ""  # It lay beside the key.
    if node := member.node:
        node.notary.use(identity)
        member.folder.settle_recovery()
        # Before a restart, so that open tasks end for the emergency and not as interrupted.
        await node.profile.publish_soon()
        await node.notary.catch_up()
    if register_with:
        await fleet.register(member.folder, register_with)
    if node is None or emergency:
        await fleet.bring_up(member)
    _require_connected(member)


def _require_connected(member: FleetMember) -> None:
    if problem := member.node.connection.problem if member.node else member.problem:
        raise AnetError(
            problem.reason, f"The key is replaced here, but: {problem.message}", **problem.facts
        )


async def _on_hub(fleet: Fleet, aid: str) -> KeyLog | None:
    with ignoring(Reason.NODE_NOT_FOUND):
        return Keys(await fleet.hub.owner(None).key_log(aid), aid).log
    return None


def _latest(on_hub: KeyLog | None, in_file: KeyLog, member: FleetMember | None) -> KeyLog:
    """Return the newest copy of the key log. Extending an older copy would fork it."""
    if on_hub and not (on_hub.extends(in_file) or in_file.extends(on_hub)):
        raise unverified("The hub's key log contradicts the one in the file")
    logs = [on_hub or in_file, in_file]
    with contextlib.suppress(AnetError):
        logs += [Keys(member.folder.identity().key_log).log] if member else []
    latest = logs[0]
    for log in logs:
        latest = log if log.extends(latest) else latest
    return latest


async def _place_of(
    fleet: Fleet, aid: str, network_id: str | None
) -> tuple[OwnerLink, Node | None]:
    """Return an operator link and the hub's node. With no node, use the current network."""
    here = [m.credentials.network_id for m in fleet.members if m.aid == aid and m.credentials]
    for owner in map(fleet.hub.owner, [*here, network_id, None]):
        try:
            me, nodes = await owner.whoami(), await owner.nodes()
        except AnetError as error:
            if error.reason is not Reason.NETWORK_DENIED:
                raise
            continue
        for node in nodes:
            if node.aid == aid and node.owner_id != me.user_id:
                raise AnetError(
                    Reason.PERMISSION_DENIED,
                    f"On this hub the identity is {node.owner}'s node {node.alias}; "
                    "sign in as them, or have that node deleted.",
                )
            if node.aid == aid:
                return owner, node
    return fleet.hub.owner(None), None


def _remains_of(fleet: Fleet, aid: str, on_hub: Node | None) -> FleetMember | None:
    """Find the local node with this identity, even if its key file is damaged."""
    for member in fleet.members:
        if member.aid == aid or (member.aid is None and _held(member.folder, on_hub)):
            return member
    return None


def _held(folder: NodeFolder, on_hub: Node | None) -> bool:
    with contextlib.suppress(AnetError):
        credentials = folder.credentials()
        return bool(on_hub and credentials and credentials.node_id == on_hub.id)
    return False


def _folder_for(fleet: Fleet, alias: str, identity: Identity, on_hub: Node | None) -> NodeFolder:
    folder = NodeFolder(fleet.home.nodes / alias)
    if _held(folder, on_hub):  # Only its key had gone.
        write_model(folder.identity_file, identity)
        return folder
    fleet.require_free(alias)
    draft = NodeDraft(alias=alias, runtime="manual", cwd=fleet.home.path, search_path="")
    return NodeFolder.restore(fleet.home, alias, define(fleet.home, alias, draft), identity)
