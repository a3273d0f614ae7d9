"""The channel models used by the command line and the control room."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from hub.protocol import limits
from hub.protocol.base import Model, Name, RequestText

Standing = Literal["owner", "admitted", "asking", "refused"]
Notice = Literal["tasks", "nodes", "hosts", "limits"]
Role = Literal["person", "agent", "operator", "anet"]
Delivery = Literal["received", "writing", "waiting", "sent", "failed", "withheld"]


class NewChannel(Model):
    kind: Name
    node: Name = Field(description="The node that answers, until a chat chooses another.")
    settings: dict[str, Any] = Field({}, repr=False)
    allow: list[Name] = []
    name: Name | None = None


class Person(Model):
    id: str
    name: str | None = Field(description="Unknown until they have written.")
    standing: Standing
    chat: str | None = Field(description="Their own chat with the bot.")
    first_words: str | None = Field(description="The start of what a stranger wrote.")
    since: datetime

    @property
    def heard(self) -> bool:
        return self.standing in ("owner", "admitted")


class Pairing(Model):
    code: str = Field(repr=False)
    link: str | None = Field(None, repr=False, description="Opening it sends the code.")
    expires_at: datetime


class ChannelStatus(Model):
    name: str
    kind: str
    bot: str
    node: str
    health: Literal["connecting", "ok", "failing"]
    problem: str | None = Field(None, description="What is wrong now, with the next step.")
    last_error: str | None = None
    last_error_at: datetime | None = None
    people: list[Person] = []
    pairing: Pairing | None = None
    notices: list[Notice] = []
    can_write: bool = True
    unread: int = 0
    unsent: int = 0

    @property
    def owner(self) -> Person | None:
        return next((person for person in self.people if person.standing == "owner"), None)

    @property
    def asking(self) -> list[Person]:
        return [person for person in self.people if person.standing == "asking"]


class Chat(Model):
    id: str
    title: str
    private: bool
    node: str | None = Field(description="Set if `/use` chose another than the channel's.")
    taken_over: bool = Field(description="The operator answers, and no agent does.")
    unread: int
    problem: str | None = Field(description="Why nothing can be sent to it.")
    active_at: datetime


class Line(Model):
    """One entry of a chat's transcript."""

    id: int = Field(description="Below zero for an answer that is still being written.")
    role: Role
    author: str
    text: str
    markdown: bool = False
    files: list[str] = []
    task_id: str | None = None
    delivery: Delivery
    problem: str | None = None
    at: datetime


class TranscriptQuery(Model):
    channel: Name
    chat: Name
    before: int | None = Field(None, description="A line's id, for the page above it.")
    limit: int = Field(100, ge=1, le=limits.PAGE_ROWS)


class NewLine(Model):
    chat: Name | None = Field(None, description="By default, the owner's.")
    text: RequestText


class Written(Model):
    channel: str
    chat: str
    line: int


class ChannelChange(Model):
    """What a viewer should reload: everything, a channel and its chats, or also a transcript."""

    channel: str | None = None
    chat: str | None = None
