"""The records that services use: the wire models, plus fields that never leave the hub."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field, Json

from hub.protocol.messages import MessageSummary
from hub.protocol.nodes.inbound import InboundPolicy, Participant
from hub.protocol.nodes.models import Node
from hub.protocol.servers import ProcessSample
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskSummary, Transition


class TaskRecord(TaskSummary):
    seq: int = Field(exclude=True)
    node_owner_id: str = Field(exclude=True)
    node_deleted: bool = Field(exclude=True)
    previous_node_id: str | None = Field(exclude=True)
    sender_user_id: str
    sender_node_id: str | None = Field(exclude=True)
    fingerprint: str = Field(exclude=True)
    claim: str | None = Field(exclude=True)
    admitted: bool = Field(exclude=True)
    ttl: float | None = Field(exclude=True)
    participants: Json[list[Participant]] = Field(exclude=True, validation_alias="hands")
    sender_network_id: str | None = Field(exclude=True)
    authorization_id: str | None = Field(exclude=True)
    stays_ended: bool = Field(exclude=True)
    continued_from: int | None = Field(exclude=True)
    asked_in: str | None = Field(exclude=True)
    paid_timeout: float | None = Field(exclude=True)
    trail: str | None = Field(exclude=True)
    awaited_by: str | None = Field(exclude=True)
    broadcast: bool = Field(exclude=True)
    wants_reply: bool = Field(exclude=True)

    @property
    def home_network_id(self) -> str:
        """The id of the sender's network."""
        return self.sender_network_id or self.network_id


class MessageRecord(MessageSummary):
    seq: int = Field(exclude=True)
    sender_user_id: str = Field(exclude=True)
    sender_node_id: str | None = Field(exclude=True)
    to_user_id: str = Field(exclude=True)
    to_node_id: str | None = Field(exclude=True)
    task_state: State | None = Field(exclude=True)
    child_task_id: str | None = Field(exclude=True)


class NodeRecord(Node):
    seq: int = Field(exclude=True)
    report: Json[dict[str, Any]] | None = Field(exclude=True)
    policy: Json[InboundPolicy] = Field(exclude=True)
    process: Json[ProcessSample] | None = Field(exclude=True)


@dataclass(frozen=True)
class TaskContent:
    """The large fields of a task, and the ids that external workers use for its two nodes."""

    text: str = ""
    context: str | None = None
    meta_json: str | None = None
    result: str | None = None
    node_reported_id: str | None = None
    sender_reported_id: str | None = None


Subject = TaskRecord | MessageRecord | NodeRecord


@dataclass(frozen=True)
class StoredEvent:
    seq: int
    subject: Subject
    transition: Transition | None = None
    outbound: bool = False
    """Whether this is the copy for the sender's network, of a task that went to another."""


@dataclass(frozen=True)
class ListScope:
    """The rows that one caller may list."""

    network_id: str
    user_id: str
    only_node_id: str | None = None
    """Set for a node, which sees nothing but its own."""
    content_of_user_id: str | None = None
    """Set when a search may match only the content that this user sent or received."""
    asked_in: str | None = None
    """Set for an agent, which lists only what it has sent from this conversation."""
    sent_as: tuple[str, str] | None = None
    """Set for a token that lists only what it has sent: its name and its id."""
