"""Wire models of a node's record, registration and status."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from hub.protocol.base import Model, Name, Sentence
from hub.protocol.identity.keys import KeyLog

NodeAction = Literal["start", "stop", "restart"]


class NodeStatus(StrEnum):
    IDLE = "idle"
    WORKING = "working"
    PAUSED = "paused"
    STOPPED = "stopped"
    ERROR = "error"
    OFFLINE = "offline"


class Pause(Model):
    """The reason why a node is not taking tasks from its queue for now."""

    id: Name = Field(description="The same on all nodes that one cause holds, while it lasts.")
    cause: Literal["operator", "limit", "login", "attached", "draining"]
    detail: Sentence | None = Field(None, description="What the agent said of its limit or login.")
    resets_at: datetime | None = Field(None, description="When the limit lifts, if that was said.")
    retry_at: datetime | None = Field(None, description="When the node goes on by itself.")

    @property
    def by_provider(self) -> bool:
        return self.cause in ("limit", "login")


class Node(Model):
    alias: str
    aid: str | None = Field(description="Absent for a worker that is not one of anet's own.")
    runtime: str | None
    status: NodeStatus
    detail: str | None = Field(description="Why the node cannot work, with the next step.")
    id: str
    network_id: str
    owner: str
    owner_id: str
    model: str | None
    host: str | None
    workdir: str | None
    concurrency: int
    running: int
    queued: int
    held: int
    last_seen_at: datetime | None
    created_at: datetime
    published: bool = False
    deleted: bool = False
    pause: Pause | None = Field(None, description="Also while it is offline, or its runs end.")


class Registration(Model):
    alias: Name
    key_log: KeyLog
    proof: Name = Field(description="The key's signature over the alias and the network.")


class NodeCredentials(Model):
    node_id: str
    network_id: str
    token: str = Field(repr=False)


class Presence(Model):
    """A node's own status report. The hub derives `working` from the node's tasks."""

    status: Literal["idle", "paused", "stopped", "error"] = Field(
        description="`paused` says that it has runs, and that all of them are frozen."
    )
    detail: Sentence | None = None
    runtime: Name | None = None
    model: Name | None = None
    host: Name | None = None
    workdir: Sentence | None = None
    concurrency: int = Field(1, ge=1, le=1_000)
    hold: Pause | None = Field(None, description="A pause that it has put on itself.")


class NodeOrder(Model):
    node: Name
    action: NodeAction


class LogQuery(Model):
    node: Name
    lines: int = Field(200, ge=1, le=100_000)


class PauseOrder(Model):
    node: Name | None = Field(description="Null for all the caller's nodes, in every network.")
