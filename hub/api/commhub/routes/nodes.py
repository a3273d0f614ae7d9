"""CommHub's routes for sessions, nodes and renaming."""

from collections import Counter
from typing import Annotated

import fastapi

from hub.api.commhub import scope, shared_calls
from hub.api.commhub.errors import contract_body
from hub.api.commhub.routes.common import Readers, Word, routes
from hub.api.commhub.sessions import names_of, own_id, public_id, server_of, sessions
from hub.api.commhub.shared_calls import Body
from hub.api.commhub.task_shapes import Ok, status_counts
from hub.api.context import Holder, Services
from hub.protocol.base import Name, stamp
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import TaskFilter
from hub.services.callers import Caller
from hub.store.records import NodeRecord

router = routes("nodes")

Field = Annotated[Name, fastapi.Body(embed=True)]
_LIGHT = ("alias", "status", "agent", "task", "server", "runtime", "network_id", "updated_at")


class RenameTransaction(Ok):
    txn_id: str


@router.get("/status")
async def status(hub: Services, callers: Readers, light: Word = None) -> Body:
    found = await sessions(hub, callers)
    counts = Counter(session["status"] for session in found)
    summary = {"idle": counts["idle"], "offline": counts["offline"], "total": len(found)}
    summary["working"] = len(found) - counts["idle"] - counts["offline"]
    if light == "1":
        found = [{name: session[name] for name in _LIGHT} for session in found]
    return {"ok": True, "sessions": found, "summary": summary}


@router.get("/stats")
async def stats(hub: Services, callers: Readers) -> Body:
    recent = await shared_calls.list_tasks(hub, callers, TaskFilter(limit=5), None)
    statuses = Counter(session["status"] for session in await sessions(hub, callers))
    return {
        "ok": True,
        "network_id": callers[0].network_id if len(callers) == 1 else None,
        "tasks": {"total": sum(row.count for row in recent.stats), "by_status": recent.stats},
        "sessions": {"by_status": status_counts(statuses)},
        "nodes": {"total": len(await scope.gather(callers, hub.registry.all))},
        "recent_tasks": recent.tasks,
    }


@router.get("/nodes")
async def list_nodes(
    hub: Services, callers: Readers, node_id: Word = None, alias: Word = None
) -> Body:
    nodes = [
        {
            **names_of(node),
            **{name: (node.report or {}).get(name) for name in ("config_path", "channels")},
            "runtime": node.runtime,
            "model": node.model,
            "server": server_of(node),
            "hostname": node.host,
            "created_at": stamp(node.created_at),
            "updated_at": stamp(node.last_seen_at or node.created_at),
        }
        for node in await scope.gather(callers, hub.registry.all)
        if node_id in (None, "", node.id, public_id(node)) and alias in (None, "", node.alias)
    ]
    return {"ok": True, "nodes": nodes, "count": len(nodes)}


@router.delete("/nodes/{ref:path}")
async def delete_node(hub: Services, principal: Holder, callers: Readers, ref: str) -> Body:
    async def named(caller: Caller) -> list[NodeRecord]:
        return [await hub.registry.find(caller, await own_id(hub, caller, ref))]

    principal.require_person()
    found = await scope.gather(callers, named)
    if not found:
        raise AnetError(
            Reason.NOT_FOUND, "There is no such node; list them.", error="node not found"
        )
    # The same name in two networks is refused, as any write that names no network is.
    caller = scope.writer(principal, found[0].network_id if len(found) == 1 else None)
    deleted = await hub.registry.delete(caller, found[0].id)
    return {"ok": True, "deleted": True, **names_of(deleted)}


@router.post("/node-rename/prepare")
async def prepare_rename(
    hub: Services, principal: Holder, network_id: Field, old_alias: Field, new_alias: Field
) -> Body:
    caller = principal.within(network_id)
    caller.require_person()
    try:
        return {"ok": True, "txn_id": await hub.renames.prepare(caller, old_alias, new_alias)}
    except AnetError as error:
        if error.reason is not Reason.NODE_NOT_FOUND:
            raise
        # A 200, on which CommHub's command renames its own files.
        return contract_body(error) | dict.fromkeys(("error", "code"), "node_local_only")


@router.post("/node-rename/commit")
async def commit_rename(hub: Services, principal: Holder, txn_id: Field) -> RenameTransaction:
    await hub.renames.commit(principal, txn_id)
    return RenameTransaction(txn_id=txn_id)


@router.post("/node-rename/abort")
async def abort_rename(hub: Services, principal: Holder, txn_id: Field) -> RenameTransaction:
    await hub.renames.abort(principal, txn_id)
    return RenameTransaction(txn_id=txn_id)
