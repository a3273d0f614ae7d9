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
from hub.protocol.prune import PastPrune, Pruned, PruneOrder, PruneStatus, StoredIds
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

    async def whoami(self) -> Whoami:
        return await self.connection.get(Whoami, "/v1/whoami")

    def events(self, after: str | None = None) -> AsyncGenerator[Event, None]:
        return self.connection.stream("/v1/events", Event, after=after)

    async def send(self, task: NewTask) -> TaskSummary:
        return await self.connection.post(TaskSummary, "/v1/tasks", task)

    async def broadcast(self, work: Work) -> Broadcast:
        """Give every node of the network its own task with this text."""
        return await self.connection.post(Broadcast, "/v1/broadcasts", work)

    async def tasks(self, wanted: TaskFilter) -> TaskPage:
        return await self.connection.get(TaskPage, "/v1/tasks", **wanted.model_dump(mode="json"))

    async def task(self, task_id: str) -> Task:
        return await self.connection.get(Task, f"/v1/tasks/{segment(task_id)}")

    async def wait(self, task_id: str, seconds: float, after: int | None = None) -> TaskSummary:
        """Wait up to `seconds` (≤ 60) for the task to end or need a person, and return it.

        With `after`, wait until its version is higher than that instead.
        """
        path = f"/v1/tasks/{segment(task_id)}/wait"
        return await self.connection.get(TaskSummary, path, seconds=seconds, after=after)

    async def result(self, task_id: str, seconds: float) -> Task:
        """Wait as `wait` does, and return the full task, in one request."""
        path = f"/v1/tasks/{segment(task_id)}/result"
        return await self.connection.get(Task, path, seconds=seconds)

    async def follow_up(self, task_id: str, remark: NewRemark) -> TaskSummary:
        path = f"/v1/tasks/{segment(task_id)}/remarks"
        return await self.connection.post(TaskSummary, path, remark)

    async def attach(self, name: str, data: bytes, media_type: str | None = None) -> FileRef:
        """Upload a file, for a task that is about to be sent."""
        if len(data) > limits.FILE_BYTES:
            raise limits.file_too_large(name)
        media_type = media_type or mimetypes.guess_type(name)[0] or "application/octet-stream"
        cid = await self.connection.upload(data)
        return build(FileRef, name=name, media_type=media_type, size=len(data), cid=cid)

    async def directory(self, wanted: EntryFilter) -> EntryPage:
        return await self.connection.get(EntryPage, "/v1/directory", **wanted.model_dump())

    async def entry(self, node: str) -> Entry:
        return await self.connection.get(Entry, "/v1/directory/entry", node=node)

    async def key_log(self, aid: str) -> KeyLog:
        return await self.connection.get(KeyLog, "/v1/directory/keys", aid=aid)

    async def change_inbound(self, node: str, change: InboundChange) -> Inbound:
        order = InboundOrder(node=node, change=change)
        return await self.connection.post(Inbound, "/v1/nodes/inbound", order)

    def output(self, task_id: str) -> AsyncGenerator[Chunk, None]:
        """Stream the current run's output from start to end. Empty if nothing is running."""
        return self.connection.stream(f"/v1/tasks/{segment(task_id)}/output", Chunk)

    async def cancel(self, task_id: str) -> TaskSummary:
        return await self._move(task_id, "cancel")

    async def retry(self, task_id: str) -> TaskSummary:
        return await self._move(task_id, "retry")

    async def count(self, query: CountQuery) -> Count:
        return await self.connection.get(Count, "/v1/tasks/count", **query.model_dump(mode="json"))

    async def move_many(self, move: BulkMove, order: BulkOrder) -> BulkResult:
        """Cancel or retry many tasks, repeating the request until the hub has done them all."""
        done, refused = [], []
        while True:
            step = await self.connection.post(BulkResult, f"/v1/tasks/{move}", order)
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
        return await self.connection.post(TaskSummary, f"/v1/tasks/{segment(task_id)}/{move}", body)

    async def add_schedule(self, schedule: NewSchedule) -> Schedule:
        return await self.connection.post(Schedule, "/v1/schedules", schedule)

    async def schedules(self) -> list[ScheduleSummary]:
        """List schedules, oldest first. A `schedules` event means that they have changed."""
        return await self.connection.get_list(ScheduleSummary, "/v1/schedules")

    async def schedule(self, schedule_id: str) -> Schedule:
        return await self.connection.get(Schedule, f"/v1/schedules/{segment(schedule_id)}")

    async def remove_schedule(self, schedule_id: str) -> None:
        await self.connection.request("DELETE", f"/v1/schedules/{segment(schedule_id)}")

    async def send_message(self, message: NewMessage) -> MessageSummary:
        return await self.connection.post(MessageSummary, "/v1/messages", message)

    async def messages(self, wanted: MessageFilter) -> MessagePage:
        query = wanted.model_dump(mode="json")
        return await self.connection.get(MessagePage, "/v1/messages", **query)

    async def message(self, message_id: str) -> Message:
        return await self.connection.get(Message, f"/v1/messages/{segment(message_id)}")

    async def search(self, wanted: SearchQuery) -> SearchPage:
        return await self.connection.get(SearchPage, "/v1/search", **wanted.model_dump())

    async def prune(self, order: PruneOrder) -> Pruned:
        return await self.connection.post(Pruned, "/v1/prune", order)

    async def past_prunes(self) -> list[PastPrune]:
        """List the prunes since this token was made, oldest first."""
        return await self.connection.get_list(PastPrune, "/v1/prune")

    async def prune_status(self, stored: StoredIds) -> PruneStatus:
        return await self.connection.post(PruneStatus, "/v1/prune/fates", stored)

    async def activity(self, wanted: ActivityQuery) -> list[Period]:
        """Return the network's activity for each period, oldest first."""
        return await self.connection.get_list(Period, "/v1/activity", **wanted.model_dump())

    async def nodes(self) -> list[Node]:
        return await self.connection.get_list(Node, "/v1/nodes")

    async def node(self, name: str) -> Node:
        return await self.connection.get(Node, "/v1/nodes/find", node=name)

    async def register_node(self, registration: Registration) -> NodeCredentials:
        return await self.connection.post(NodeCredentials, "/v1/nodes", registration)

    async def delete_node(self, node: str) -> None:
        await self.connection.request("DELETE", "/v1/nodes", node=node)

    async def control_node(self, node: str, action: NodeAction) -> None:
        await self.connection.request("POST", "/v1/nodes/control", {"node": node, "action": action})

    async def pause(self, node: str | None) -> list[Node]:
        """Pause a node, or with None all the caller's nodes in all of the token's networks."""
        paused = await self.connection.request("POST", "/v1/nodes/pause", {"node": node})
        return [Node.model_validate(each) for each in paused]

    async def resume(self, node: str | None) -> list[Node]:
        resumed = await self.connection.request("POST", "/v1/nodes/resume", {"node": node})
        return [Node.model_validate(each) for each in resumed]

    async def node_logs(self, node: str, lines: int) -> str:
        logs = await self.connection.request("GET", "/v1/nodes/logs", node=node, lines=lines)
        return str(logs["text"])

    async def rename_node(self, node: str, new_alias: str) -> None:
        """Rename a node. If this is interrupted, the old name stays and it can be run again."""
        found = await self.node(node)
        names = {"network_id": found.network_id, "old_alias": found.id, "new_alias": new_alias}
        prepared = await self.connection.request("POST", "/api/node-rename/prepare", names)
        if not prepared["ok"]:
            raise AnetError.from_json(prepared)
        await self.connection.request(
            "POST", "/api/node-rename/commit", {"txn_id": prepared["txn_id"]}
        )

    async def approvals(self) -> list[ApprovalSummary]:
        """List the waiting permission requests of the caller's nodes, oldest first."""
        return await self.connection.get_list(ApprovalSummary, "/v1/approvals")

    async def approval(self, approval_id: str) -> Approval:
        return await self.connection.get(Approval, f"/v1/approvals/{segment(approval_id)}")

    async def decide(self, approval_id: str, decision: Decision) -> None:
        await self.connection.request("POST", f"/v1/approvals/{segment(approval_id)}", decision)

    async def rules(self) -> list[Rule]:
        return await self.connection.get_list(Rule, "/v1/rules")

    async def remove_rule(self, rule_id: str) -> None:
        await self.connection.request("DELETE", f"/v1/rules/{segment(rule_id)}")

    async def usage(self, days: int) -> list[DailyUsage]:
        """Return usage by node and by day, in this machine's time zone."""
        offset = time.localtime().tm_gmtoff
        return await self.connection.get_list(DailyUsage, "/v1/usage", days=days, utc_offset=offset)

    async def balance(self, query: LedgerQuery) -> Balance:
        return await self.connection.get(Balance, "/v1/ledger", **query.model_dump())

    async def grant(self, grant: Grant) -> None:
        await self.connection.request("POST", "/v1/ledger/grants", grant)

    async def servers(self) -> list[Server]:
        """List the network's servers, worst alert level first."""
        return await self.connection.get_list(Server, "/v1/servers")

    async def server_health(self, server: str) -> ServerHealth:
        return await self.connection.get(ServerHealth, "/v1/servers/health", server=server)

    async def report_host(self, report: HostReport) -> None:
        await self.connection.request("POST", "/v1/servers", report)

    async def health(self) -> dict[str, Any]:
        health: dict[str, Any] = await self.connection.request("GET", "/health")
        return health

    async def problem(self) -> AnetError | None:
        """Return why the hub cannot take work although it responds, or None."""
        told = (await self.health()).get("problem")
        return AnetError.from_json(told) if told else None

    def node_link(self, token: str) -> HttpLink:
        return HttpLink(replace(self.connection, token=token, network_id=None))
