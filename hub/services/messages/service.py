"""List, read and acknowledge messages."""

from hub.protocol.errors import AnetError, Reason
from hub.protocol.messages import Message, MessageFilter, MessagePage
from hub.services import access
from hub.services.callers import Caller
from hub.services.nodes.registry import NodeRegistry
from hub.store.records import MessageRecord
from hub.store.sql import paged
from hub.store.store import Store


class Messages:
    def __init__(self, store: Store, registry: NodeRegistry) -> None:
        self._store = store
        self._registry = registry

    async def page(self, caller: Caller, wanted: MessageFilter) -> MessagePage:
        if wanted.sort or wanted.reverse:
            scope, node_id = access.scope_of(caller), await self._node_id(caller, wanted)
            rows, next_cursor = await self._store.messages.sorted(scope, wanted, node_id)
            messages = [access.message_for(caller, row) for row in rows]
        else:
            messages, next_cursor = paged(await self.records(caller, wanted), wanted.limit)
        return MessagePage(messages=list(messages), next_cursor=next_cursor)

    async def records(self, caller: Caller, wanted: MessageFilter) -> list[MessageRecord]:
        """List messages, newest first, with one extra row if there is another page."""
        node_id = await self._node_id(caller, wanted)
        rows = await self._store.messages.page(access.scope_of(caller), wanted, node_id)
        return [access.message_for(caller, row) for row in rows]

    async def _node_id(self, caller: Caller, wanted: MessageFilter) -> str | None:
        return (await self._registry.find(caller, wanted.node)).id if wanted.node else None

    async def get(self, caller: Caller, message_id: str) -> Message:
        record = await self._store.messages.get(message_id)
        if record is None or not access.may_see(caller, record):
            raise _not_found()
        if access.may_read(caller, record):
            return await self._store.messages.whole(record)
        return Message.model_validate(dict(access.message_for(caller, record), text=""))

    async def acknowledge(self, caller: Caller, message_id: str) -> None:
        if not await self._store.messages.mark_delivered(caller.mailbox, message_id):
            raise _not_found()


def _not_found() -> AnetError:
    return AnetError(Reason.NOT_FOUND, "You have no message with that id; check the id.")
