"""Forward requests to a node. The hub stores none of the answers."""

import contextlib
from collections.abc import AsyncGenerator

from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.inbound import Inbound, InboundChange
from hub.protocol.nodes.models import NodeAction
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Chunk
from hub.protocol.tasks.work import Answer, Attempt, NodeRequest
from hub.services import access
from hub.services.accounts import audit
from hub.services.callers import Caller
from hub.services.events.bus import Bus
from hub.services.nodes.registry import NodeRegistry
from hub.services.nodes.request_routing import NodeRpc, unreachable
from hub.services.tasks.service import Tasks
from hub.store.records import NodeRecord
from hub.store.store import Store


class NodeRequests:
    def __init__(self, store: Store, bus: Bus, registry: NodeRegistry, tasks: Tasks) -> None:
        self._store = store
        self._bus = bus
        self._registry = registry
        self._tasks = tasks
        self._rpc = NodeRpc(store, bus)
        self.abandon = self._rpc.abandon

    async def control(self, caller: Caller, name: str, action: NodeAction) -> None:
        node = await self.own_node(caller, name)
        entry = audit.entry(caller, f"node_{action}_requested", ("node", node.id), node.alias)
        await self._store.audit.add(entry)
        await self._ask_once(node, NodeRequest(id="", action=action))

    async def try_again(self, node: NodeRecord) -> None:
        """Ask a node to retry now. Ignore errors, since it reports again when it reconnects."""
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
        """Return a task's live output. Access errors are raised here, before the stream begins."""
        task = await self._tasks.find(caller, task_id)
        access.require_reader(caller, task)
        # Only a run that one of our own nodes claimed has output to show.
        live = task.state is State.RUNNING and task.claim and not access.is_outsider(caller, task)
        if live and task.node_unreachable:
            raise unreachable(task.node)
        attempt = Attempt(task_id=task.id, number=task.attempt)

        async def chunks() -> AsyncGenerator[Chunk, None]:
            if not live:
                return
            request = NodeRequest(id="", action="output", attempt=attempt)
            with self._bus.subscribe(caller, caller.token_id) as rights:
                answers = self._rpc.ask(task.node_id, task.node, request, rights)
                async with contextlib.aclosing(answers):
                    async for answer in answers:
                        for chunk in answer.chunks:
                            yield chunk

        return chunks()

    async def answer(self, caller: Caller, request_id: str, answer: Answer) -> bool:
        """Deliver a node's answer. Return whether anyone is still waiting for it."""
        return await self._rpc.answer(caller.as_node(), request_id, answer)

    async def own_node(self, caller: Caller, name: str) -> NodeRecord:
        node = await self._registry.find(caller, name)
        access.require_node_owner(caller, node.owner_id, node.alias)
        if node.aid is None:
            raise AnetError(
                Reason.WRONG_STATE,
                f"{node.alias} is an outside worker, not run by anet; manage it where it runs.",
            )
        return node

    async def _ask_once(self, node: NodeRecord, request: NodeRequest) -> str:
        answers = [answer async for answer in self._rpc.ask(node.id, node.alias, request)]
        return "".join(chunk.text for answer in answers for chunk in answer.chunks)
