"""The hub client for users. A task may be named by a prefix of its id."""

import mimetypes
import time
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from hub.client.accounts_client import AccountsClient
from hub.client.http import Connection, reads_answers, segment
from hub.client.http_link import HttpLink
from hub.protocol import limits
from hub.protocol.accounts.models import Whoami
from hub.protocol.approvals import Approval, ApprovalSummary, Decision, Rule
from hub.protocol.base import build
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.identity.keys import KeyLog
from hub.protocol.messages import Message, MessageFilter, MessagePage, MessageSummary, NewMessage
from hub.protocol.nodes.directory import Entry, EntryFilter, EntryPage
from hub.protocol.nodes.inbound import Inbound, InboundChange, InboundOrder
from hub.protocol.nodes.models import Node, NodeAction, NodeCredentials, Registration
from hub.protocol.payments.ledger import Balance, Grant, LedgerQuery
from hub.protocol.prune import Fates, Holdings, PastPrune, Pruned, PruneOrder
from hub.protocol.reports import ActivityQuery, DailyUsage, Period
from hub.protocol.schedules import NewSchedule, Schedule, ScheduleSummary
from hub.protocol.search import SearchPage, SearchQuery
from hub.protocol.servers import HostReport, Server, ServerHealth
from hub.protocol.tasks.bulk import BulkMove, BulkOrder, BulkResult, Count, CountQuery
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.models import (
    Broadcast,
    Chunk,
    NewRemark,
    NewTask,
    Task,
    TaskFilter,
    TaskPage,
    TaskSummary,
    Work,
)


@reads_answers
class HubClient:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.accounts = AccountsClient(connection)
        self._request = connection.request

    async def whoami(self) -> Whoami:
        return Whoami.model_validate(await self._request("GET", "/v1/whoami"))

    def events(self, after: str | None = None) -> AsyncGenerator[Event, None]:
        return self.connection.stream("/v1/events", Event, after=after)

    async def send(self, task: NewTask) -> TaskSummary:
        return TaskSummary.model_validate(await self._request("POST", "/v1/tasks", task))

    async def broadcast(self, work: Work) -> Broadcast:
        """Give every node of the network its own task with this text."""
        return Broadcast.model_validate(await self._request("POST", "/v1/broadcasts", work))

    async def tasks(self, wanted: TaskFilter) -> TaskPage:
        query = wanted.model_dump(mode="json")
        return TaskPage.model_validate(await self._request("GET", "/v1/tasks", **query))

    async def task(self, task_id: str) -> Task:
        return Task.model_validate(await self._request("GET", f"/v1/tasks/{segment(task_id)}"))

    async def wait(self, task_id: str, seconds: float, after: int | None = None) -> TaskSummary:
        """Wait up to `seconds` (≤ 60) for the task to end or need a person, and return it.

        With `after`, wait until its version is higher than that instead.
        """
        path = f"/v1/tasks/{segment(task_id)}/wait"
        return TaskSummary.model_validate(
            await self._request("GET", path, seconds=seconds, after=after)
        )

    async def result(self, task_id: str, seconds: float) -> Task:
        """Wait as `wait` does, and return the full task, in one request."""
        path = f"/v1/tasks/{segment(task_id)}/result"
        return Task.model_validate(await self._request("GET", path, seconds=seconds))

    async def follow_up(self, task_id: str, remark: NewRemark) -> TaskSummary:
        path = f"/v1/tasks/{segment(task_id)}/remarks"
        return TaskSummary.model_validate(await self._request("POST", path, remark))

    async def attach(self, name: str, data: bytes, media_type: str | None = None) -> FileRef:
        """Upload a file, for a task that is about to be sent."""
        if len(data) > limits.FILE_BYTES:
            raise limits.file_too_large(name)
        media_type = media_type or mimetypes.guess_type(name)[0] or "application/octet-stream"
        cid = await self.connection.upload(data)
        return build(FileRef, name=name, media_type=media_type, size=len(data), cid=cid)

    async def directory(self, wanted: EntryFilter) -> EntryPage:
        found = await self._request("GET", "/v1/directory", **wanted.model_dump())
        return EntryPage.model_validate(found)

    async def entry(self, node: str) -> Entry:
        return Entry.model_validate(await self._request("GET", "/v1/directory/entry", node=node))

    async def key_log(self, aid: str) -> KeyLog:
        return KeyLog.model_validate(await self._request("GET", "/v1/directory/keys", aid=aid))

    async def change_inbound(self, node: str, change: InboundChange) -> Inbound:
        order = InboundOrder(node=node, change=change)
        return Inbound.model_validate(await self._request("POST", "/v1/nodes/inbound", order))

    def output(self, task_id: str) -> AsyncGenerator[Chunk, None]:
        """Stream the current run's output from start to end. Empty if nothing is running."""
        return self.connection.stream(f"/v1/tasks/{segment(task_id)}/output", Chunk)

    async def cancel(self, task_id: str) -> TaskSummary:
        return await self._move(task_id, "cancel")

    async def retry(self, task_id: str) -> TaskSummary:
        return await self._move(task_id, "retry")

    async def count(self, query: CountQuery) -> Count:
        found = await self._request("GET", "/v1/tasks/count", **query.model_dump(mode="json"))
        return Count.model_validate(found)

    async def move_many(self, move: BulkMove, order: BulkOrder) -> BulkResult:
        """Cancel or retry many tasks, repeating the request until the hub has done them all."""
        done, refused = [], []
        while True:
            step = BulkResult.model_validate(
                await self._request("POST", f"/v1/tasks/{move}", order)
            )
            done += step.done
            refused += step.refused
            if step.next_cursor is None:
                return BulkResult(done=done, refused=refused, as_of=step.as_of)
            order = order.model_copy(update={"cursor": step.next_cursor, "as_of": step.as_of})

    async def continue_task(self, task_id: str) -> TaskSummary:
        """Retry a task, with the agent continuing from where it was stopped."""
        return await self._move(task_id, "continue")

    async def interrupt(self, task_id: str) -> TaskSummary:
        """Stop the running turn of the task's conversation, and run this task next."""
        return await self._move(task_id, "interrupt")

    async def reassign(self, task_id: str, to: str) -> TaskSummary:
        return await self._move(task_id, "reassign", {"to": to})

    async def approve(self, task_id: str, version: int | None = None) -> TaskSummary:
        return await self._move(task_id, "approve", {"version": version})

    async def reject(self, task_id: str, why: str | None = None) -> TaskSummary:
        return await self._move(task_id, "reject", {"why": why})

    async def _move(
        self, task_id: str, move: str, body: dict[str, object] | None = None
    ) -> TaskSummary:
        path = f"/v1/tasks/{segment(task_id)}/{move}"
        return TaskSummary.model_validate(await self._request("POST", path, body))

    async def add_schedule(self, schedule: NewSchedule) -> Schedule:
        return Schedule.model_validate(await self._request("POST", "/v1/schedules", schedule))

    async def schedules(self) -> list[ScheduleSummary]:
        """List schedules, oldest first. A `schedules` event means that they have changed."""
        found = await self._request("GET", "/v1/schedules")
        return [ScheduleSummary.model_validate(schedule) for schedule in found]

    async def schedule(self, schedule_id: str) -> Schedule:
        found = await self._request("GET", f"/v1/schedules/{segment(schedule_id)}")
        return Schedule.model_validate(found)

    async def remove_schedule(self, schedule_id: str) -> None:
        await self._request("DELETE", f"/v1/schedules/{segment(schedule_id)}")

    async def send_message(self, message: NewMessage) -> MessageSummary:
        return MessageSummary.model_validate(await self._request("POST", "/v1/messages", message))

    async def messages(self, wanted: MessageFilter) -> MessagePage:
        query = wanted.model_dump(mode="json")
        return MessagePage.model_validate(await self._request("GET", "/v1/messages", **query))

    async def message(self, message_id: str) -> Message:
        path = f"/v1/messages/{segment(message_id)}"
        return Message.model_validate(await self._request("GET", path))

    async def search(self, wanted: SearchQuery) -> SearchPage:
        found = await self._request("GET", "/v1/search", **wanted.model_dump())
        return SearchPage.model_validate(found)

    async def prune(self, order: PruneOrder) -> Pruned:
        return Pruned.model_validate(await self._request("POST", "/v1/prune", order))

    async def past_prunes(self) -> list[PastPrune]:
        """List the prunes since this token was made, oldest first."""
        return [PastPrune.model_validate(row) for row in await self._request("GET", "/v1/prune")]

    async def fates(self, held: Holdings) -> Fates:
        return Fates.model_validate(await self._request("POST", "/v1/prune/fates", held))

    async def activity(self, wanted: ActivityQuery) -> list[Period]:
        """Return the network's activity for each period, oldest first."""
        found = await self._request("GET", "/v1/activity", **wanted.model_dump())
        return [Period.model_validate(period) for period in found]

    async def nodes(self) -> list[Node]:
        return [Node.model_validate(node) for node in await self._request("GET", "/v1/nodes")]

    async def node(self, name: str) -> Node:
        return Node.model_validate(await self._request("GET", "/v1/nodes/find", node=name))

    async def register_node(self, registration: Registration) -> NodeCredentials:
        return NodeCredentials.model_validate(
            await self._request("POST", "/v1/nodes", registration)
        )

    async def delete_node(self, node: str) -> None:
        await self._request("DELETE", "/v1/nodes", node=node)

    async def control_node(self, node: str, action: NodeAction) -> None:
        await self._request("POST", "/v1/nodes/control", {"node": node, "action": action})

    async def pause(self, node: str | None) -> list[Node]:
        """Pause a node, or with None all the caller's nodes in all of the token's networks."""
        paused = await self._request("POST", "/v1/nodes/pause", {"node": node})
        return [Node.model_validate(each) for each in paused]

    async def resume(self, node: str | None) -> list[Node]:
        resumed = await self._request("POST", "/v1/nodes/resume", {"node": node})
        return [Node.model_validate(each) for each in resumed]

    async def node_logs(self, node: str, lines: int) -> str:
        return str((await self._request("GET", "/v1/nodes/logs", node=node, lines=lines))["text"])

    async def rename_node(self, node: str, new_alias: str) -> None:
        """Rename a node. If this is interrupted, the old name stays and it can be run again."""
        found = await self.node(node)
        names = {"network_id": found.network_id, "old_alias": found.id, "new_alias": new_alias}
        prepared = await self._request("POST", "/api/node-rename/prepare", names)
        if not prepared["ok"]:
            raise AnetError.from_json(prepared)
        await self._request("POST", "/api/node-rename/commit", {"txn_id": prepared["txn_id"]})

    async def approvals(self) -> list[ApprovalSummary]:
        """List the waiting permission requests of the caller's nodes, oldest first."""
        found = await self._request("GET", "/v1/approvals")
        return [ApprovalSummary.model_validate(approval) for approval in found]

    async def approval(self, approval_id: str) -> Approval:
        found = await self._request("GET", f"/v1/approvals/{segment(approval_id)}")
        return Approval.model_validate(found)

    async def decide(self, approval_id: str, decision: Decision) -> None:
        await self._request("POST", f"/v1/approvals/{segment(approval_id)}", decision)

    async def rules(self) -> list[Rule]:
        return [Rule.model_validate(rule) for rule in await self._request("GET", "/v1/rules")]

    async def remove_rule(self, rule_id: str) -> None:
        await self._request("DELETE", f"/v1/rules/{segment(rule_id)}")

    async def usage(self, days: int) -> list[DailyUsage]:
        """Return usage by node and by day, in this machine's time zone."""
        offset = time.localtime().tm_gmtoff
        found = await self._request("GET", "/v1/usage", days=days, utc_offset=offset)
        return [DailyUsage.model_validate(row) for row in found]

    async def balance(self, query: LedgerQuery) -> Balance:
        return Balance.model_validate(
            await self._request("GET", "/v1/ledger", **query.model_dump())
        )

    async def grant(self, grant: Grant) -> None:
        await self._request("POST", "/v1/ledger/grants", grant)

    async def servers(self) -> list[Server]:
        """List the network's servers, worst alert level first."""
        return [Server.model_validate(row) for row in await self._request("GET", "/v1/servers")]

    async def server_health(self, server: str) -> ServerHealth:
        health = await self._request("GET", "/v1/servers/health", server=server)
        return ServerHealth.model_validate(health)

    async def report_host(self, report: HostReport) -> None:
        await self._request("POST", "/v1/servers", report)

    async def health(self) -> dict[str, Any]:
        health: dict[str, Any] = await self._request("GET", "/health")
        return health

    async def problem(self) -> AnetError | None:
        """Return why the hub cannot take work although it responds, or None."""
        told = (await self.health()).get("problem")
        return AnetError.from_json(told) if told else None

    def node_link(self, token: str) -> HttpLink:
        return HttpLink(replace(self.connection, token=token, network_id=None))
