"""The network-wide event stream, which resumes where a reader left off."""

from collections.abc import AsyncGenerator

from hub.protocol.events import Event
from hub.services import access
from hub.services.callers import Caller
from hub.services.events.bus import Bus, Hint
from hub.store.records import MessageRecord, StoredEvent, TaskRecord
from hub.store.store import Store
from hub.support.clock import earliest_now

_REPLAY_PAGE = 500
_KEPT_WHOLE_SECONDS = 3600


class Events:
    def __init__(self, store: Store, bus: Bus) -> None:
        self._store = store
        self._bus = bus
        self._swept = 0

    def follow(self, caller: Caller, after: str | None) -> AsyncGenerator[Event, None]:
        """Return the event stream. Access errors are raised here, before the stream begins."""
        caller.require_person()
        return self._follow(caller, after)

    def viewers(self, network_id: str) -> int:
        return self._bus.listeners(network_id)

    async def drop_superseded(self) -> None:
        """Delete old superseded events, since nodes can cause any number outside of quotas."""
        before = earliest_now() - _KEPT_WHOLE_SECONDS
        while last := await self._store.events.drop_superseded(self._swept, before):
            self._swept = last

    async def _follow(self, caller: Caller, after: str | None) -> AsyncGenerator[Event, None]:
        def visible(event: StoredEvent) -> bool:
            subject = event.subject
            return not isinstance(subject, TaskRecord) or access.may_see(caller, subject)

        # Subscribing first leaves no gap between what is replayed and what is pushed.
        with self._bus.subscribe(caller, caller.network_id) as pushes:
            hub_id, head = await self._store.events.head()
            sent = _position(after, hub_id, head)
            if sent is None:
                sent = head
                yield Event(id=f"{hub_id}-{sent}", kind="reset")
            else:
                while sent < head and not pushes.closed:
                    missed = await self._store.events.after(caller.network_id, sent, _REPLAY_PAGE)
                    for event in filter(visible, missed):
                        yield _event_for(caller, hub_id, event)
                    sent = missed[-1].seq if missed else head
                if pushes.closed:
                    return
                yield Event(id=f"{hub_id}-{sent}", kind="ready")
            async for push in pushes:
                if isinstance(push, StoredEvent) and push.seq > sent and visible(push):
                    sent = push.seq
                    yield _event_for(caller, hub_id, push)
                elif isinstance(push, Hint):
                    yield Event(id=f"{hub_id}-{sent}", kind=push.kind)


def _position(event_id: str | None, hub_id: str, head: int) -> int | None:
    """Parse an event id. Return None if it is another hub's, or newer than a restored backup."""
    issuer, _, number = (event_id or "").partition("-")
    if issuer == hub_id and number.isdecimal() and len(number) < 19 and int(number) <= head:
        return int(number)
    return None


def _event_for(caller: Caller, hub_id: str, event: StoredEvent) -> Event:
    event_id, subject = f"{hub_id}-{event.seq}", event.subject
    if isinstance(subject, TaskRecord):
        transition = event.transition and access.transition_for(caller, subject, event.transition)
        task = access.task_for(caller, subject)
        return Event(id=event_id, kind="task", task=task, transition=transition)
    if isinstance(subject, MessageRecord):
        return Event(id=event_id, kind="message", message=access.message_for(caller, subject))
    return Event(id=event_id, kind="node", node=subject)
