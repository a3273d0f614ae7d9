"""Route a request to a node and its answers back, across hubs if necessary."""

import asyncio
import secrets
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import KEEPALIVE_SECONDS
from hub.protocol.tasks.work import Answer, NodeRequest
from hub.services.events.bus import Bus, Subscription
from hub.services.events.cluster import ClusterNotice
from hub.store.store import Store
from hub.support.background import spawn

_PATIENCE_SECONDS = 2 * KEEPALIVE_SECONDS


class Asked(ClusterNotice):
    node_id: str
    request: NodeRequest


class Answered(ClusterNotice):
    node_id: str
    request_id: str
    answer: Answer
    through_hub: int
    ticket: str


class Taken(ClusterNotice):
    ticket: str
    listening: bool


class Gone(ClusterNotice):
    node_id: str


@dataclass
class _Pending:
    node_id: str
    # A short queue makes a fast node wait for a slow viewer. None says that the node is gone.
    answers: asyncio.Queue[Answer | None] = field(default_factory=lambda: asyncio.Queue(4))

    def interrupt(self) -> None:
        if not self.answers.full():
            self.answers.put_nowait(None)


class NodeRpc:
    def __init__(self, store: Store, bus: Bus) -> None:
        self._store = store
        self._bus = bus
        self._cluster = bus.cluster
        self._pending: dict[str, _Pending] = {}
        self._passed_on: dict[str, asyncio.Future[bool]] = {}
        bus.cluster.on(Asked, lambda asked: bus.publish(asked.node_id, asked.request))
        bus.cluster.on(Answered, self._take_soon)
        bus.cluster.on(Taken, self._was_taken)
        bus.cluster.on(Gone, self._give_up)

    async def ask(
        self, node_id: str, alias: str, request: NodeRequest, rights: Subscription | None = None
    ) -> AsyncGenerator[Answer, None]:
        hub_id, _ = await self._store.nodes.location(node_id)
        here = hub_id in (None, self._cluster.own_id)
        if here and not self._bus.listeners(node_id):
            raise unreachable(alias)
        request = request.model_copy(
            update={"id": f"{self._cluster.own_id}-{secrets.token_hex(8)}"}
        )
        pending = self._pending[request.id] = _Pending(node_id)
        if rights:
            rights.on_close = pending.interrupt
        try:
            if here:
                self._bus.publish(node_id, request)
            else:
                self._cluster.tell(Asked(node_id=node_id, request=request), hub_id)
            while True:
                try:
                    # Python 3.11's `wait_for` loses a cancellation that comes with an answer.
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        answer = await pending.answers.get()
                except TimeoutError:
                    answer = None
                if rights and rights.closed:
                    return
                if answer is None:
                    raise unreachable(alias)
                if answer.reason:
                    raise AnetError(answer.reason, answer.detail or answer.reason)
                yield answer
                if answer.done:
                    return
        finally:
            del self._pending[request.id]

    async def answer(self, node_id: str, request_id: str, answer: Answer) -> bool:
        asker, _, _ = request_id.partition("-")
        elsewhere = asker.isdecimal() and len(asker) < 10 and int(asker) != self._cluster.own_id
        if not (elsewhere and self._store.peers.possible):
            return await self._take(node_id, request_id, answer)
        ticket = secrets.token_hex(8)
        taken = self._passed_on[ticket] = asyncio.Future()
        answered = Answered(
            node_id=node_id,
            request_id=request_id,
            answer=answer,
            through_hub=self._cluster.own_id,
            ticket=ticket,
        )
        self._cluster.tell(answered, int(asker))
        try:
            async with asyncio.timeout(KEEPALIVE_SECONDS):
                return await taken
        except TimeoutError:
            return False
        finally:
            del self._passed_on[ticket]

    def abandon(self, node_id: str) -> None:
        self._cluster.tell(gone := Gone(node_id=node_id))
        self._give_up(gone)

    async def _take(self, node_id: str, request_id: str, answer: Answer) -> bool:
        pending = self._pending.get(request_id)
        if pending is None or pending.node_id != node_id:
            return False
        try:
            async with asyncio.timeout(KEEPALIVE_SECONDS):
                await pending.answers.put(answer)
        except TimeoutError:
            return False
        return True

    def _take_soon(self, passed: Answered) -> None:
        async def take() -> None:
            listening = await self._take(passed.node_id, passed.request_id, passed.answer)
            self._cluster.tell(Taken(ticket=passed.ticket, listening=listening), passed.through_hub)

        spawn(take(), "Passing on a node's answer")

    def _was_taken(self, taken: Taken) -> None:
        if (waiting := self._passed_on.get(taken.ticket)) and not waiting.done():
            waiting.set_result(taken.listening)

    def _give_up(self, gone: Gone) -> None:
        for pending in self._pending.values():
            if pending.node_id == gone.node_id:
                pending.interrupt()


def unreachable(alias: str) -> AnetError:
    return AnetError(Reason.NODE_UNREACHABLE, f"{alias} cannot be reached.", case="node_offline")
