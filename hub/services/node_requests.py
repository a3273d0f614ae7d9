"""Questions that the hub forwards to a node. It keeps none of the answers."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import KEEPALIVE_SECONDS
from hub.protocol.inbound import Inbound, InboundChange
from hub.protocol.lifecycle import State
from hub.protocol.nodes import NodeAction
from hub.protocol.tasks import Chunk
from hub.protocol.work import Answer, Attempt, NodeRequest
from hub.services import access, audit
from hub.services.bus import Bus, Subscription
from hub.services.callers import Caller
from hub.services.directory import Directory
from hub.services.tasks import Tasks
from hub.store.records import NodeRecord
from hub.store.store import Store

_PATIENCE_SECONDS = 2 * KEEPALIVE_SECONDS


@dataclass
class _Pending:
    node_id: str
    # A short queue makes a fast node wait for a slow viewer. None says that the node is gone.
    answers: asyncio.Queue[Answer | None] = field(default_factory=lambda: asyncio.Queue(4))

    def interrupt(self) -> None:
        if not self.answers.full():
            self.answers.put_nowait(None)


class NodeRequests:
    def __init__(self, store: Store, bus: Bus, directory: Directory, tasks: Tasks) -> None:
        self._store = store
        self._bus = bus
        self._directory = directory
        self._tasks = tasks
        self._pending: dict[str, _Pending] = {}

    async def control(self, caller: Caller, name: str, action: NodeAction) -> None:
        node = await self.own_node(caller, name)
        entry = audit.entry(caller, f"node_{action}_requested", ("node", node.id), node.alias)
        await self._store.audit.add(entry)
        await self._ask_once(node, NodeRequest(id="", action=action))

    async def try_again(self, node: NodeRecord) -> None:
        """A node that has just gone needs no telling: it reports afresh when it is back."""
        with contextlib.suppress(AnetError):
            await self._ask_once(node, NodeRequest(id="", action="try_again"))

    async def change_inbound(self, caller: Caller, name: str, change: InboundChange) -> Inbound:
        node = await self.own_node(caller, name)
        if change != InboundChange():
            detail = change.model_dump_json(exclude_defaults=True)
            await self._store.audit.add(
                audit.entry(caller, "inbound_change_requested", ("node", node.id), detail)
            )
        request = NodeRequest(id="", action="inbound", inbound=change)
        return Inbound.model_validate_json(await self._ask_once(node, request))

    async def logs(self, caller: Caller, name: str, lines: int) -> str:
        request = NodeRequest(id="", action="logs", lines=lines)
        return await self._ask_once(await self.own_node(caller, name), request)

    async def output(self, caller: Caller, task_id: str) -> AsyncGenerator[Chunk, None]:
        """Refusals are raised here, before the stream begins."""
        task = await self._tasks.find(caller, task_id)
        access.require_reader(caller, task)
        # Only a run that one of our own nodes claimed has output to show.
        live = task.state is State.RUNNING and task.claim and not access.is_outsider(caller, task)
        if live and task.node_unreachable:
            raise _unreachable(task.node)
        attempt = Attempt(task_id=task.id, number=task.attempt)

        async def chunks() -> AsyncGenerator[Chunk, None]:
            if not live:
                return
            request = NodeRequest(id="", action="output", attempt=attempt)
            with self._bus.subscribe(caller, caller.token_id) as rights:
                answers = self._ask(task.node_id, task.node, request, rights)
                async with contextlib.aclosing(answers):
                    async for answer in answers:
                        for chunk in answer.chunks:
                            yield chunk

        return chunks()

    async def answer(self, caller: Caller, request_id: str, answer: Answer) -> bool:
        node_id = caller.as_node()
        pending = self._pending.get(request_id)
        if pending is None or pending.node_id != node_id:
            return False
        try:
            await asyncio.wait_for(pending.answers.put(answer), KEEPALIVE_SECONDS)
        except TimeoutError:
            return False
        return True

    def abandon(self, node_id: str) -> None:
        for pending in self._pending.values():
            if pending.node_id == node_id:
                pending.interrupt()

    async def own_node(self, caller: Caller, name: str) -> NodeRecord:
        node = await self._directory.find(caller, name)
        access.require_node_owner(caller, node.owner_id, node.alias)
        if node.aid is None:
            raise AnetError(
                Reason.WRONG_STATE,
                f"{node.alias} is an outside worker, not run by anet; manage it where it runs.",
            )
        return node

    async def _ask_once(self, node: NodeRecord, request: NodeRequest) -> str:
        answers = [answer async for answer in self._ask(node.id, node.alias, request)]
        return "".join(chunk.text for answer in answers for chunk in answer.chunks)

    async def _ask(
        self, node_id: str, alias: str, request: NodeRequest, rights: Subscription | None = None
    ) -> AsyncGenerator[Answer, None]:
        if not self._bus.listeners(node_id):
            raise _unreachable(alias)
        request_id = secrets.token_hex(8)
        pending = self._pending[request_id] = _Pending(node_id)
        if rights:
            rights.on_close = pending.interrupt
        try:
            self._bus.publish(node_id, request.model_copy(update={"id": request_id}))
            while True:
                try:
                    answer = await asyncio.wait_for(pending.answers.get(), _PATIENCE_SECONDS)
                except TimeoutError:
                    answer = None
                if rights and rights.closed:
                    return
                if answer is None:
                    raise _unreachable(alias)
                if answer.reason:
                    raise AnetError(answer.reason, answer.detail or answer.reason)
                yield answer
                if answer.done:
                    return
        finally:
            del self._pending[request_id]


def _unreachable(alias: str) -> AnetError:
    return AnetError(
        Reason.NODE_UNREACHABLE, f"{alias} cannot be reached; run `anet up` on its machine."
    )
