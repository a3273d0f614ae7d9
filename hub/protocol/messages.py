"""Messages: text for a node or a person that starts no run."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from hub.protocol import limits
from hub.protocol.base import Model, Name, RequestText
from hub.protocol.sorting import Cursor

MessageKind = Literal["message", "reply"]


class NewMessage(Model):
    to: Name
    text: RequestText
    message_id: Name | None = None


class MessageSummary(Model):
    id: str
    kind: MessageKind
    network_id: str
    sender: str
    to: str
    title: str
    task_id: str | None = Field(description="The task that a reply answers.")
    created_at: datetime
    delivered_at: datetime | None
    readable: bool = True


class Message(MessageSummary):
    text: str


class MessageFilter(Model):
    node: Name | None = None
    since: datetime | None = None
    search: Name | None = None
    sort: Literal["state", "sender", "to", "text", "age"] | None = None
    reverse: bool = False
    limit: int = Field(50, ge=1, le=limits.PAGE_ROWS)
    cursor: Cursor | None = None


class MessagePage(Model):
    """A page of messages, newest first unless a sort is given."""

    messages: list[MessageSummary]
    next_cursor: str | None
