"""Wire models that the hub and a node exchange to run tasks."""

import hashlib
import secrets
from typing import Literal

from pydantic import Field

from hub.protocol import limits
from hub.protocol.base import Model, Name, RequestText, ResultText, Sentence
from hub.protocol.errors import Reason
from hub.protocol.messages import Message
from hub.protocol.nodes.inbound import InboundChange, Participant
from hub.protocol.nodes.models import NodeAction
from hub.protocol.reports import Usage
from hub.protocol.tasks.files import FileRef, Files
from hub.protocol.tasks.guests import Guest
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Chunk, Diff, Step, TaskSummary, Words
from hub.protocol.tasks.trails import Trail

RUN_TOKEN = "rtok"
_RECEIPT_CHARACTERS = 256 * 1024


class Attempt(Model):
    task_id: Name
    number: int = Field(ge=1, le=2**31)

    @property
    def file_name(self) -> str:
        """A safe file name. The task id is hashed so that the hub cannot choose a path."""
        return f"{hashlib.sha256(self.task_id.encode()).hexdigest()[:24]}-{self.number}"


class Assignment(Model):
    attempt: Attempt
    context_id: str
    sender: str
    sender_user: str
    from_agent: bool
    from_owner: bool
    sender_id: str
    strangers: list[Participant] = Field(
        description="Who had a hand in it, apart from the node's owner."
    )
    approved: bool
    guest: Guest | None = None
    skill: str | None = None
    paid: bool = False
    continuing: bool = Field(False, description="Whether an earlier attempt did a part of it.")
    set_aside: list[FileRef] = Field([], description="The files that that attempt had made.")
    is_part: bool = Field(False, description="Whether another task has handed it on.")
    trail: Trail = Trail()
    asked: list[Words] = Field(description="The task's text, and then each follow-up.")
    answering: bool = Field(description="Whether the last of those answers the node's question.")

    @property
    def text(self) -> str:
        return self.asked[-1].text if self.answering else "\n\n".join(w.text for w in self.asked)

    @property
    def files(self) -> list[FileRef]:
        return [file for words in self.asked[-1 if self.answering else 0 :] for file in words.files]


class Inbox(Model):
    assignments: list[Assignment] = Field(description="What may start now, most urgent first.")
    running: list[Attempt] = Field(description="What the hub believes this node is running.")
    excused: list[Attempt] = Field([], description="Those whose branches wait for a person.")
    unanswered: list[str] = Field([], description="The ids of its questions that still wait.")
    quotes: list[TaskSummary] = Field(
        [], description="For tasks that it has sent, and not yet seen."
    )
    messages: list[Message]


class Claim(Model):
    attempt: Attempt
    key: Name = Field(
        description="The SHA-256 of the run's token. Whoever knows it may repeat the claim."
    )


def new_run_token() -> tuple[str, str]:
    """Make a random token for one run. Return it and its hash, which the claim sends."""
    token = f"{RUN_TOKEN}_{secrets.token_hex(16)}"
    return token, hashlib.sha256(token.encode()).hexdigest()


class Outcome(Model):
    """How a run ended: with a result, or with a reason and whatever it had made."""

    attempt: Attempt
    result: ResultText | None = None
    reason: Reason | None = None
    detail: Sentence | None = None
    partial_output: ResultText | None = None
    steps: list[Step] = Field([], max_length=limits.STEPS_PER_RUN)
    usage: Usage = Usage()
    diff: Diff | None = None
    files: Files = []
    receipt: str | None = Field(None, max_length=_RECEIPT_CHARACTERS)
    question: RequestText | None = Field(
        None, description="In place of a result: what it must know."
    )


class HandReply(Words):
    """A reply that comes from a person, or from an agent through `anet mcp`, not from a run."""

    task_id: Name
    state: Literal[
        State.RUNNING,
        State.INPUT_REQUIRED,
        State.COMPLETED,
        State.FAILED,
        State.REJECTED,
        State.CANCELED,
    ]
    text: ResultText


class Reply(HandReply):
    version: int = Field(description="Of the task as it was read, which is what a receipt covers.")
    receipt: str | None = Field(None, max_length=_RECEIPT_CHARACTERS)


class Spending(Model):
    """An attempt's total usage so far."""

    attempt: Attempt
    usage: Usage


class NodeRequest(Model):
    """A request from the hub to a node. Only the listed actions are possible."""

    id: str
    action: NodeAction | Literal["logs", "output", "inbound", "try_again"]
    attempt: Attempt | None = None
    lines: int = 0
    inbound: InboundChange | None = None


class Answer(Model):
    """A node's reply to a request. Live output is many replies, of which the last is `done`."""

    chunks: list[Chunk] = []
    done: bool = True
    reason: Reason | None = None
    detail: Sentence | None = None


class Signal(Model):
    """A push to a node. The kind `inbox` is only a hint to read the inbox."""

    kind: Literal["connected", "inbox", "request", "renamed"]
    request: NodeRequest | None = None
    alias: str | None = Field(None, description="The node's name now, as the hub has it.")
    paused: bool | None = Field(None, description="Whether its owner has paused it, if told.")
