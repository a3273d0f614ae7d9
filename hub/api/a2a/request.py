"""The context of an A2A request: its caller, its node, and the caller's tasks for that node."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from starlette.requests import Request

from hub.api.commhub.scope import readers
from hub.client.http import NETWORK_HEADER
from hub.protocol.a2a import senders_turn
from hub.protocol.accounts.models import Role
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import KEEPALIVE_SECONDS
from hub.protocol.tasks.models import TaskFilter, TaskPage, TaskSummary
from hub.services.callers import Caller
from hub.services.hub import Hub
from hub.services.tasks.service import task_not_found
from hub.store.records import NodeRecord, StoredEvent, TaskRecord


def is_settled(task: TaskSummary) -> bool:
    """Return whether the task has ended or waits for its sender. A held task does neither."""
    return task.state.ended or senders_turn(task)


@dataclass(frozen=True)
class A2aRequest:
    hub: Hub
    request: Request
    caller: Caller
    node: NodeRecord

    @classmethod
    async def of(cls, hub: Hub, request: Request) -> "A2aRequest":
        """Resolve the request's node, in whichever of the token's networks has it."""
        name, principal = request.path_params["node"].removesuffix("/"), request.state.principal
        callers = readers(principal, request.headers.get(NETWORK_HEADER)) or [principal.within()]
        found, absent = [], []
        for caller in callers:
            try:
                found.append(cls(hub, request, caller, await hub.registry.reachable(caller, name)))
            except AnetError as error:
                if error.reason is not Reason.NODE_NOT_FOUND:
                    raise
                absent.append(error)
        if not found:
            raise absent[0]
        if len({call.node.id for call in found}) > 1:
            choices = " or ".join(f"/a2a/{c.node_name} ({c.caller.network})" for c in found)
            raise AnetError(
                Reason.INVALID_INPUT,
                f"Several of your networks have a node called {name!r}; use {choices}.",
            )
        return max(found, key=cls._preference)

    def _preference(self) -> tuple[bool, bool]:
        at_home = self.caller.network_id == self.node.network_id
        return at_home, self.caller.role.includes(Role.MEMBER)

    @property
    def node_name(self) -> str:
        """The node's AID or id, which a rename does not change."""
        return self.node.aid or self.node.id

    async def task(self, task_id: str) -> TaskRecord:
        """Return a task that the caller sent to this node. Even an admin finds no others."""
        try:
            task = await self.hub.tasks.find(self.caller, task_id)
        except AnetError as error:
            raise error if error.transient else task_not_found(task_id) from None
        sent = (task.id, task.sender_id) == (task_id, self.caller.sender_id)
        if not (sent and await self._was_for_this_node(task)):
            raise task_not_found(task_id)
        return task

    async def _was_for_this_node(self, task: TaskRecord) -> bool:
        """Return whether the task was sent to this node, even if it has been reassigned."""
        if self.node.id in (task.node_id, task.previous_node_id):
            return True
        return (await self.hub.tasks.whole(self.caller, task)).addressed_aid == self.node_name

    async def page(self, **filters: object) -> TaskPage:
        """List the caller's tasks, latest change first. `filters` are `TaskFilter` fields."""
        caller = self.caller
        sender = {"sender_node": caller.node_id} if caller.node_id else {"peer": caller.user_id}
        wanted = build(TaskFilter, node=self.node_name, by_change=True, **sender, **filters)
        return await self.hub.tasks.page(caller, wanted)

    async def changes(self, task: TaskRecord) -> AsyncGenerator[TaskRecord, None]:
        """Each later version until it is settled, and the same one again now and then."""
        with self.hub.bus.subscribe(self.caller, task.id) as pushes:
            news: TaskRecord | None = await self.hub.tasks.find(self.caller, task.id)
            while not is_settled(task):
                if news and news.version > task.version:
                    yield (task := news)
                    continue
                try:
                    async with asyncio.timeout(KEEPALIVE_SECONDS):
                        push = await anext(pushes)
                except TimeoutError:
                    yield task
                except StopAsyncIteration:
                    raise _stream_closed(task) from None
                else:
                    subject = push.subject if isinstance(push, StoredEvent) else None
                    news = subject if isinstance(subject, TaskRecord) else None

    async def settled(
        self, task: TaskRecord, enough: Callable[[TaskRecord], bool] = is_settled
    ) -> TaskRecord:
        """Wait until `enough(task)` is true or the client disconnects, and return the task."""
        async with contextlib.aclosing(self.changes(task)) as changes:
            async for change in changes:
                if change is task and await self.request.is_disconnected():
                    break
                if enough(task := change):
                    break
        return task


def _stream_closed(task: TaskRecord) -> AnetError:
    return AnetError(
        Reason.HUB_UNREACHABLE,
        f"The hub is stopping, or this token's rights have changed; ask again for task {task.id}.",
    )
