"""The MCP tools that report on the node itself: status, audit chain and held tasks."""

from datetime import timedelta
from importlib.metadata import version

from hub.client.link import OwnerLink
from hub.protocol.a2a import Json
from hub.protocol.identity.receipts import Digest
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task, TaskFilter
from node.config.folder import NodeFolder
from node.mcp.arguments import Auditing
from node.node_client import NodeClient

_VERSION = version("anet-tui")
_PENDING_SHOWN = 200


async def evidence(client: NodeClient, given: Auditing) -> Json:
    notary = client.node.notary
    event_type = given.event_type and "anet." + given.event_type.removeprefix("anet.")
    head = await notary.head()
    records = await notary.entries(since=given.since, limit=given.limit, event_type=event_type)
    return {
        "head": {
            "chain_did": f"did:anet:{head.aid}",
            "head_id": head.head_id,
            "length": head.length,
        },
        "records": [record.model_dump(mode="json") for record in records],
    }


def status(client: NodeClient, folder: NodeFolder) -> Json:
    node, profile = client.node, client.node.profile
    published = profile.listing().published
    summary = [
        f"You act as {folder.alias}.",
        "Other networks can find it." if published else "Only its own network can reach it.",
        *(problem.message for problem in (node.connection.problem, node.problem) if problem),
    ]
    hub_state = "disconnected" if node.connection.problem else "connected"
    return {
        "aid": client.aid,
        "alias": folder.alias,
        "data_dir": str(folder.path),
        "version": _VERSION,
        "hub": {"url": client.hub.connection.url, "state": hub_state},
        "identity": {"recovery": "protected" if node.notary.identity.sealed else "unprotected"},
        "auto_reply": node.config.runtime if node.config and not client.by_hand else None,
        "inbound": {"policy": profile.inbound().policy},
        "published": published,
        "summary": summary,
    }


async def pending(client: NodeClient, owner: OwnerLink) -> Json:
    """List held tasks. They are read as the owner, so their content must be removed here."""
    wanted = TaskFilter(node=client.aid, state=[State.HELD], by_change=True, limit=_PENDING_SHOWN)
    page = await owner.tasks(wanted)
    patience = timedelta(hours=client.node.profile.inbound().pending_hours)
    held = [_without_content(await owner.task(task.id), patience) for task in page.tasks]
    return {"pending": held, "totalSize": page.total}


def _without_content(task: Task, patience: timedelta) -> Json:
    return {
        "interaction_id": task.id,
        "requester": task.sender_id,
        "arrived_at": task.created_at.isoformat(),
        "bytes": sum(len(words.text.encode()) for words in task.asked),
        "request_cid": Digest.of(task.text).text_cid,
        "attachments": sum(len(words.files) for words in task.asked),
        "followups": len(task.asked) - 1,
        "expires_at": (task.updated_at + patience).isoformat(),
    }
