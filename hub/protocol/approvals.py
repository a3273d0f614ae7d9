"""An agent's requests to use a tool, and the owner's answers."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hub.protocol.base import Model, Name, Sentence, check_text
from hub.protocol.tasks.work import Attempt

WAIT_SECONDS = 24 * 3600
"""After this a request ends as denied."""

ToolKind = Literal["command", "edit", "other"]
DecisionScope = Literal["once", "conversation", "always"]
Detail = Annotated[str, AfterValidator(lambda text: check_text(text, "The request"))]


class ToolUse(Model):
    """The exact tool call that an agent wants to make."""

    tool: Name = Field(description="The agent's own name for it, such as Bash.")
    kind: ToolKind
    subjects: list[Detail] = Field(
        min_length=1,
        max_length=1_000,
        description="For rules: the shell command, each file's real path, or the tool's name.",
    )
    detail: Detail = Field("", description="An edit's diff, or anything else that bears on it.")


class Question(Model):
    id: Name
    attempt: Attempt
    use: ToolUse
    withdrawn: bool = Field(False, description="The agent no longer waits for the answer.")


class Verdict(Model):
    allowed: bool
    reason: Sentence | None = None


class Decision(Verdict):
    scope: DecisionScope = "once"
    pattern: Sentence | None = Field(
        None, description="What to allow from now on; by default, exactly this. May end in `*`."
    )


class ApprovalSummary(Model):
    id: str
    task_id: str
    root_id: str = Field(description="The task at the top of the tree that this one is part of.")
    task_title: str
    node: str
    sender: str
    sender_user: str
    tool: str
    kind: ToolKind
    title: str = Field(description="The start of the command, or the files, on one line.")
    created_at: datetime
    expires_at: datetime


class Approval(ApprovalSummary):
    subjects: list[str]
    detail: str
    host: str | None
    workdir: str | None


class Rule(Model):
    id: str
    node: str
    kind: ToolKind
    pattern: str
    wildcard: bool = Field(
        description="Whether the closing `*` stands for anything, or for itself."
    )
    context_id: str | None = Field(description="Set if it holds in that conversation alone.")
    created_at: datetime
