"""Wire models for sending, viewing and listing tasks."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, computed_field

from hub.protocol import limits
from hub.protocol.base import Model, Name, RequestText, Sentence
from hub.protocol.errors import Reason
from hub.protocol.identity.keys import KeyLog
from hub.protocol.nodes.models import Node, NodeStatus
from hub.protocol.payments.skills import Effect, effect_of
from hub.protocol.reports import Usage
from hub.protocol.sorting import Cursor
from hub.protocol.tasks.files import FileRef, Files, PartialFile
from hub.protocol.tasks.guests import Guest
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.trails import Trail

SUSPENDING = frozenset({Reason.PAUSED, Reason.USAGE_LIMIT, Reason.LOGIN_EXPIRED, Reason.NODE_ERROR})
"""A run that ends for one of these puts its task back in the queue."""

PayState = Literal["required", "held", "released", "returned", "expired", "rejected"]
TaskSort = Literal["state", "node", "text", "sender", "time", "cost", "age"]
TimeToLive = Annotated[float, Field(gt=0, le=366 * 86_400)]


class Priority(StrEnum):
    HIGH = "high"
    NORMAL = "normal"
    LOW = "low"


class Words(Model):
    text: str
    files: Files = []


class Work(Words):
    text: RequestText
    priority: Priority = Priority.NORMAL
    message_id: Name | None = Field(None, description="Repeating it returns the same task.")
    ttl: TimeToLive | None = Field(None, description="Seconds that the task may wait unfetched.")


class NewTask(Work):
    to: Name = Field(description="A node's alias or AID.")
    continues: Name | None = Field(None, description="A task whose conversation this one joins.")
    parent_id: Name | None = Field(None, description="The task that this one is a part of.")
    context_id: Name | None = Field(None, description="A conversation of the sender's own to join.")
    signature: Sentence | None = Field(None, description="The sending node's, over this request.")
    stays_ended: bool = Field(False, description="A retry then makes a new task, as A2A requires.")
    no_ask: bool = Field(False, description="Deny what needs permission, here and in its parts.")
    calls_skill: bool = Field(False, description="The text is then a `SkillCall`, as JSON.")
    guest: Guest | None = Field(None, description="Whose words these are, if not the sender's.")
    trail: Trail | None = Field(None, description="The runs that led here through other servers.")


class NewRemark(Words):
    text: RequestText
    message_id: Name


class Remark(Words):
    """A message added to an open task by its sender or its node."""

    role: Literal["sender", "node"]
    message_id: str
    at: datetime


class Step(Model):
    """One use of a tool. A later step with the same id replaces it."""

    id: Name
    title: str = Field(max_length=limits.STEP_CHARACTERS)
    status: Literal["running", "done", "failed", "denied"]
    detail: str = Field("", max_length=limits.STEP_CHARACTERS)


class Chunk(Model):
    """A piece of live output: more text, or an update of a step."""

    text: str = ""
    step: Step | None = None


class Diff(Model):
    """What a run changed in its node's worktree."""

    branch: Name
    summary: Sentence
    patch: str | None = Field(
        max_length=limits.TEXT_BYTES, description="Absent if it is over 1 MiB; the branch has it."
    )


class Transition(Model):
    """One line of a task's timeline."""

    at: datetime
    attempt: int
    previous: State | None
    state: State
    actor: str
    detail: str | None = None


class TaskSummary(Model):
    id: str
    state: State
    reason: str | None = Field(description="A stable code for why it waits or did not complete.")
    detail: str | None = Field(description="The same, as a sentence.")
    title: str = Field(description="The start of the text, on one line.")
    node: str
    node_id: str
    node_unreachable: bool
    node_paused: bool = Field(False, description="Whether a pause of its node holds it up.")
    sender: str
    sender_id: str = Field(description="A user id, or the sending node's AID.")
    sender_user: str = Field(description="The person who sent it, or who owns the sending node.")
    sender_user_id: str | None = None
    priority: Priority
    attempt: int
    version: int = Field(description="Rises with every write; of two copies, keep the higher.")
    network_id: str
    context_id: str
    parent_id: str | None
    root_id: str | None = Field(None, description="The top of its tree, unless it is that itself.")
    depth: int = 0
    node_aid: str | None = None
    skill: str | None = None
    price: int | None = Field(None, description="Credits, once it has been quoted.")
    pay_state: PayState | None = None
    payer: str | None = None
    ledger: str | None = Field(None, description="The name of the books that it is quoted on.")
    quote_expires_at: datetime | None = None
    cancel_requested: bool = Field(False, description="Its buyer no longer wants it.")
    message_id: str | None = None
    retry_of: str | None = None
    external: bool = Field(False, description="Whether sender and node are in different networks.")
    trust: str | None = Field(None, description="As what it got in: owner, peer, public, approved.")
    approvals_waiting: int = Field(0, description="Its agent's open requests for permission.")
    no_ask: bool = Field(False, description="Such requests are denied instead.")
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = Field(None, description="Dollars over all attempts, where reported.")
    created_at: datetime
    updated_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    expires_at: datetime | None
    readable: bool = Field(True, description="False when its content is withheld from the caller.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def effect_status(self) -> Effect | None:
        """The known effect of a skill call. None for a text task."""
        return (
            effect_of(self.state, self.reason, self.started_at is not None) if self.skill else None
        )

    @property
    def under_way(self) -> bool:
        """Whether the task is running, or was suspended mid-turn and will continue."""
        return self.state is State.RUNNING or (
            self.state is State.QUEUED and self.reason in SUSPENDING
        )

    @property
    def waits_for_someone(self) -> bool:
        """Whether a person must act. False for a new quote, which the sending node may pay."""
        return self.state.needs_someone and self.reason != Reason.PAYMENT_REQUIRED

    @property
    def settled(self) -> bool:
        """Whether waiting for it is of no more use: it has ended, or waits for a person."""
        return self.state.ended or self.waits_for_someone

    def held_up_by(self, node: Node | None = None) -> NodeStatus | None:
        """The status of its node, if that keeps it from going on. Each client words this itself.

        Without the node's record, only an offline or a paused node can be told.
        """
        if node is None:
            paused = NodeStatus.PAUSED if self.node_paused else None
            return NodeStatus.OFFLINE if self.node_unreachable else paused
        if self.state.ended or node.status in (NodeStatus.IDLE, NodeStatus.WORKING):
            return None
        waits_to_start = self.state in (State.QUEUED, State.ACCEPTED)
        return node.status if waits_to_start or node.status is NodeStatus.OFFLINE else None

    @property
    def usage(self) -> Usage:
        return Usage(
            input_tokens=self.input_tokens, output_tokens=self.output_tokens, cost=self.cost
        )


class Task(TaskSummary):
    text: str
    result: str | None = Field(description="The agent's answer, once the task has completed.")
    partial_output: str | None = Field(description="What a run that was cut short had written.")
    late_result: str | None = Field(description="An answer that came after the task had ended.")
    steps: list[Step]
    timeline: list[Transition]
    guest: Guest | None = None
    diff: Diff | None = None
    files: list[FileRef] = []
    result_files: list[FileRef] = []
    partial_files: list[PartialFile] = Field([], description="From runs that were cut short.")
    remarks: list[Remark] = []
    receipt: str | None = Field(None, description="The node's signature over request and result.")
    node_keys: KeyLog | None = None
    signature: str | None = Field(None, description="The sending node's, over the request.")
    sender_keys: KeyLog | None = None
    addressed_aid: str | None = Field(None, description="Of the node that it was first sent to.")

    @property
    def asked(self) -> list[Words]:
        """The task's text, followed by the sender's follow-ups."""
        first = Words(text=self.text, files=self.files)
        return [first, *(remark for remark in self.remarks if remark.role == "sender")]

    @property
    def node_remark(self) -> Remark | None:
        """What its node said last. In a task that waits for input, that is the question."""
        return next((remark for remark in reversed(self.remarks) if remark.role == "node"), None)

    @property
    def all_files(self) -> list[FileRef]:
        return [
            *self.files,
            *(f for remark in self.remarks for f in remark.files),
            *self.result_files,
            *self.partial_files,
        ]


class TaskFilter(Model):
    node: Name | None = None
    state: list[State] = []
    context_id: Name | None = None
    sender: Name | None = None
    sender_node: Name | None = None
    peer: Name | None = Field(None, description="The AID or user id at either end.")
    root_id: Name | None = Field(None, description="Only the tasks below that one.")
    inbound: bool = Field(False, description="Only tasks for the caller's own nodes.")
    search: Name | None = Field(None, description="Part of the title, node, sender, state or id.")
    changed_since: AwareDatetime | None = None
    by_change: bool = Field(False, description="Latest change first, and with a total; slower.")
    sort: TaskSort | None = Field(None, description="Least first; it visits every match.")
    reverse: bool = False
    limit: int = Field(50, ge=1, le=limits.PAGE_ROWS)
    cursor: Cursor | None = None


class BranchTotal(Model):
    """The totals for a task and all its descendants."""

    usage: Usage
    ended_at: datetime | None


class TaskPage(Model):
    """A page of tasks, newest first unless a sort is given."""

    tasks: list[TaskSummary]
    next_cursor: str | None
    total: int | None = Field(None, description="On all pages; counted only with `by_change`.")
    branches: dict[str, BranchTotal] = Field({}, description="By id, if sorted and not filtered.")


class Skipped(Model):
    node: str
    reason: str
    message: str


class Broadcast(Model):
    tasks: list[TaskSummary]
    skipped: list[Skipped]
