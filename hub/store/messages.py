"""SQL for messages and replies."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass

from hub.protocol.messages import Message, MessageFilter, MessageKind
from hub.store.accounts.quotas import allowance_of, size_of
from hub.store.engines.base import Engine, Queries, Transaction
from hub.store.events.log import EventLog
from hub.store.records import ListScope, MessageRecord
from hub.store.sorted_pages import SortPosition, chunks, sorted_page
from hub.store.sql import Where, among, containing, seconds

_COLUMNS = """m.seq, m.id, m.network_id, m.kind, m.sender, m.sender_user_id, m.sender_node_id,
    m.to_user_id, m.to_node_id, m.task_id, m.task_state, m.child_task_id,
    m.title, m.created_at, m.delivered_at,
    coalesce(n.alias, u.username) AS "to" """
_JOINS = "LEFT JOIN nodes n ON n.id = m.to_node_id CROSS JOIN users u ON u.id = m.to_user_id"
_SORTED_BY = {
    "state": "CASE WHEN m.delivered_at IS NULL THEN 'waiting' ELSE 'delivered' END",
    "sender": "m.sender",
    "to": "coalesce(n.alias, u.username)",
    "text": """CASE WHEN :reader IN ('', m.sender_user_id, m.to_user_id) THEN m.title
               ELSE 'private' END""",
    "age": "-m.seq",
}
_IN_MAILBOX = "m.to_node_id IS :node_id AND m.to_user_id = :user_id AND m.network_id = :network_id"


async def select_messages(db: Queries, condition: str, /, **values: object) -> list[MessageRecord]:
    rows = await db.all(f"SELECT {_COLUMNS} FROM messages m {_JOINS} WHERE {condition}", **values)
    return [MessageRecord.model_validate(row) for row in rows]


async def _select_whole(
    db: Queries, condition: str, index: str | None = None, /, **values: object
) -> list[Message]:
    rows = await db.all(
        f"""SELECT {_COLUMNS}, m.text FROM messages m {f"INDEXED BY {index}" if index else ""}
            {_JOINS} WHERE {condition}""",
        **values,
    )
    return [Message.model_validate(row) for row in rows]


@dataclass(frozen=True)
class Mailbox:
    """A node's mailbox, or a user's own if `node_id` is None."""

    network_id: str
    user_id: str
    node_id: str | None


@dataclass(frozen=True)
class MessageDraft:
    id: str
    network_id: str
    kind: MessageKind
    sender: str
    sender_id: str
    sender_user_id: str
    sender_node_id: str | None
    to_user_id: str
    to_node_id: str | None
    title: str
    text: str
    task_id: str | None = None
    task_state: str | None = None
    child_task_id: str | None = None
    message_id: str | None = None


class MessageStore:
    def __init__(self, db: Engine, log: EventLog) -> None:
        self._db = db
        self._log = log

    async def create(
        self, draft: MessageDraft, check_repeat: Callable[[Message], None]
    ) -> MessageRecord:
        """Store a message. For a repeated id, call `check_repeat` and return the first one."""
        async with self._db.write(draft.sender_id) as tx:
            for earlier in await _select_whole(
                tx,
                "m.to_node_id = :to AND m.sender_id = :sender_id AND m.message_id = :message_id",
                to=draft.to_node_id,
                sender_id=draft.sender_id,
                message_id=draft.message_id,
            ):
                check_repeat(earlier)
                return (await select_messages(tx, "m.id = :id", id=earlier.id))[0]
            (await allowance_of(tx, draft.sender_user_id)).require_room(size_of(draft.text))
            self._db.take_room(len(draft.text))
            return await self.insert(tx, draft)

    async def insert(self, tx: Transaction, draft: MessageDraft) -> MessageRecord:
        await tx.insert("messages", vars(draft) | {"created_at": time.time()})
        return await self._logged(tx, draft.id)

    async def mark_delivered(self, mailbox: Mailbox, message_id: str) -> bool:
        """Mark a message as delivered. Return False if the mailbox has no such message."""
        async with self._db.write(message_id) as tx:
            found = await select_messages(
                tx, f"m.id = :id AND {_IN_MAILBOX}", id=message_id, **vars(mailbox)
            )
            if found and found[0].delivered_at is None:
                await tx.update("messages", {"delivered_at": time.time()}, id=message_id)
                await self._logged(tx, message_id)
            return bool(found)

    async def get(self, message_id: str) -> MessageRecord | None:
        return next(iter(await select_messages(self._db, "m.id = :id", id=message_id)), None)

    async def whole(self, message: MessageRecord) -> Message:
        return (await _select_whole(self._db, "m.seq = :seq", seq=message.seq))[0]

    async def undelivered(self, mailbox: Mailbox, limit: int) -> list[Message]:
        condition = f"{_IN_MAILBOX} AND m.delivered_at IS NULL ORDER BY m.seq LIMIT :limit"
        return await _select_whole(
            self._db, condition, "messages_undelivered", limit=limit, **vars(mailbox)
        )

    async def unread(self, mailbox: Mailbox) -> int:
        """Count the undelivered messages and the unfetched tasks."""
        (row,) = await self._db.all(
            f"""SELECT count(*) + (SELECT coalesce(sum(count), 0) FROM task_counts
                                   WHERE of_id = :node_id AND state = 'queued') AS count
                FROM messages m INDEXED BY messages_undelivered
                WHERE {_IN_MAILBOX} AND m.delivered_at IS NULL""",
            **vars(mailbox),
        )
        return int(row["count"])

    async def page(
        self, scope: ListScope, wanted: MessageFilter, node_id: str | None
    ) -> list[MessageRecord]:
        """List messages, newest first, with one extra row if there is another page."""
        where = _matching(scope, wanted, node_id)
        where.before("m.seq", wanted.cursor)
        return await select_messages(
            self._db,
            f"{where} ORDER BY m.seq DESC LIMIT :limit",
            limit=wanted.limit + 1,
            **where.values,
        )

    async def sorted(
        self, scope: ListScope, wanted: MessageFilter, node_id: str | None
    ) -> tuple[list[MessageRecord], str | None]:
        """Return a sorted page of messages and the next cursor."""
        where = _matching(scope, wanted, node_id)
        query = f"""SELECT m.seq, {_SORTED_BY[wanted.sort or "age"]} AS value
                    FROM messages m {_JOINS}
                    WHERE {where} AND m.seq < :before ORDER BY m.seq DESC LIMIT :limit"""
        rows, cursor = await sorted_page(
            chunks(self._db, query, **where.values | {"reader": scope.content_of_user_id or ""}),
            lambda row: row["value"],
            wanted.reverse,
            SortPosition.of(wanted.cursor),
            wanted.limit,
        )
        numbers = [row["seq"] for row in rows]
        messages = await select_messages(self._db, f"m.seq {among('n')}", n=json.dumps(numbers))
        found = {message.seq: message for message in messages}
        return [found[seq] for seq in numbers if seq in found], cursor

    async def _logged(self, tx: Transaction, message_id: str) -> MessageRecord:
        (message,) = await select_messages(tx, "m.id = :id", id=message_id)
        await self._log.append(tx, message)
        return message


def _matching(scope: ListScope, wanted: MessageFilter, node_id: str | None) -> Where:
    where = Where()
    where.add("m.network_id = :network_id", network_id=scope.network_id)
    where.add(":me IN (m.to_node_id, m.sender_node_id)", me=scope.only_node_id)
    where.add(":node_id IN (m.to_node_id, m.sender_node_id)", node_id=node_id)
    where.add(
        """m.sender || ' ' || coalesce(n.alias, u.username) LIKE :pattern ESCAPE '!'
           OR m.title LIKE :pattern ESCAPE '!'
              AND :reader IN ('', m.sender_user_id, m.to_user_id)""",
        pattern=containing(wanted.search),
        reader=scope.content_of_user_id or "",
    )
    where.add("m.created_at >= :since", since=seconds(wanted.since))
    return where
