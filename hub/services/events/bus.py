"""Publish and subscribe within one hub process. Anything important is also in the store."""

import asyncio
import contextlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from hub.protocol import limits
from hub.protocol.commhub import WorkerReport
from hub.protocol.errors import Reason
from hub.protocol.servers import HostSample, ProcessSample
from hub.protocol.tasks.work import NodeRequest
from hub.services.callers import Caller
from hub.services.events.cluster import Cluster, ClusterNotice
from hub.store.nodes.renames import Rename
from hub.store.records import MessageRecord, NodeRecord, StoredEvent, TaskRecord


@dataclass(frozen=True)
class Hint:
    kind: Literal["servers", "accounts", "credits", "schedules", "reset"]


@dataclass(frozen=True)
class Renamed:
    rename: Rename
    node: NodeRecord


@dataclass(frozen=True)
class Reported:
    """An external worker's heartbeat."""

    node_id: str
    alias: str
    report: WorkerReport
    host: HostSample | None
    process: ProcessSample | None


Push = StoredEvent | NodeRequest | Hint | Renamed | Reported


class Shared(ClusterNotice):
    topic: str
    push: Hint | Reported


class Subscription:
    """An async iterator of pushes. It ends when closed, or if its reader falls too far behind."""

    def __init__(self) -> None:
        self._buffer: deque[Push] = deque()
        self._arrived = asyncio.Event()
        self.closed = False
        self.on_close: Callable[[], None] = lambda: None

    def put(self, push: Push) -> None:
        if len(self._buffer) >= limits.EVENT_BUFFER:
            self.close()
        if not self.closed:
            self._buffer.append(push)
            self._arrived.set()

    def close(self, *, flush: bool = False) -> None:
        self.closed = True
        if not flush:
            self._buffer.clear()
        self._arrived.set()
        self.on_close()

    def __aiter__(self) -> "Subscription":
        return self

    async def __anext__(self) -> Push:
        while not self._buffer:
            if self.closed:
                raise StopAsyncIteration
            self._arrived.clear()
            await self._arrived.wait()
        return self._buffer.popleft()


def member_topic(network_id: str, user_id: str) -> str:
    return f"{network_id}/{user_id}"


class Bus:
    """Routes pushes by topic: the id of a network, task, node or token, or a `member_topic`."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        cluster.on(Shared, lambda shared: self.publish(shared.topic, shared.push))
        self._subscribers: defaultdict[str, set[Subscription]] = defaultdict(set)
        self._revoked_at: dict[str, int] = {}
        self._holders: dict[Subscription, Caller] = {}
        self._closed = False
        self.revocations = 0

    @contextlib.contextmanager
    def subscribe(self, caller: Caller, topic: str) -> Iterator[Subscription]:
        # Nothing is published to a token or a member: they exist so that it can be hung up on.
        topics = {topic, caller.token_id, member_topic(caller.network_id, caller.user_id)}
        subscription = Subscription()
        # Rights may have ended since the token was checked, when there was no stream to close.
        if self._closed or any(self._revoked_at.get(name, 0) > caller.as_of for name in topics):
            subscription.close()
        for name in topics:
            self._subscribers[name].add(subscription)
        self._holders[subscription] = caller
        try:
            yield subscription
        finally:
            del self._holders[subscription]
            for name in topics:
                self._subscribers[name].remove(subscription)
                if not self._subscribers[name]:
                    del self._subscribers[name]

    @property
    def streams(self) -> int:
        return len(self._holders)

    def open_streams(self) -> list[tuple[Subscription, Caller]]:
        """Return each open stream and the caller's rights at the time it was opened."""
        return list(self._holders.items())

    def listeners(self, topic: str) -> int:
        return len(self._subscribers.get(topic, ()))

    def publish(self, topic: str, push: Push) -> None:
        for subscription in self._subscribers.get(topic, ()):
            subscription.put(push)

    def share(self, topic: str, push: Hint | Reported) -> None:
        """Publish on this hub and on every other hub that shares its database."""
        self.publish(topic, push)
        self.cluster.tell(Shared(topic=topic, push=push))

    def announce(self, event: StoredEvent) -> None:
        subject = event.subject
        if event.outbound and isinstance(subject, TaskRecord):
            self.publish(subject.home_network_id, event)
            return
        topics: set[str | None] = {subject.network_id, subject.id}
        if isinstance(subject, TaskRecord):
            topics |= {subject.node_id, subject.previous_node_id}
            if subject.reason == Reason.PAYMENT_REQUIRED:  # Its sender may pay by itself.
                topics.add(subject.sender_node_id)
        elif isinstance(subject, MessageRecord):
            topics.add(subject.to_node_id)
        for topic in filter(None, topics):
            self.publish(topic, event)

    def hang_up(self, topic: str) -> None:
        """Close the topic's streams, after they deliver what has already been published."""
        for subscription in self._subscribers.get(topic, ()):
            subscription.close(flush=True)

    def revoke(self, topic: str) -> None:
        self.revocations += 1
        self._revoked_at[topic] = self.revocations
        self.hang_up(topic)

    def hang_up_all(self) -> None:
        for topic in self._subscribers:
            self.hang_up(topic)

    def close(self) -> None:
        self._closed = True
        self.hang_up_all()
