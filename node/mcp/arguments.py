"""The argument models of the MCP tools."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from hub.protocol import limits
from hub.protocol.base import Model, Name

DEFAULT_WAIT_SECONDS = 30
LONGEST_WAIT_SECONDS = 300

HistoryLength = Annotated[
    int | None, Field(ge=0, description="How many of the latest messages to show; 0 for none.")
]
PageToken = Annotated[str, Field(max_length=200, description="From the previous page.")]


class Arguments(Model):
    # An argument that went unread, such as a file's `path`, would be a silent wrong result.
    model_config = ConfigDict(extra="forbid")


class FileArgument(Arguments):
    name: Name
    content_base64: str = Field(description="The bytes themselves. A path is never read.")
    media_type: Name | None = None


Files = Annotated[list[FileArgument], Field(max_length=limits.FILES_PER_MESSAGE)]


class AgentSearch(Arguments):
    skill: str = Field("", description="A skill's id.")
    tag: str = ""
    query: str = Field("", description="Words that must all occur. Matched here, and never sent.")
    limit: int = Field(20, ge=1, le=100)
    cursor: PageToken = ""
    include_uncarded: bool = Field(
        False, description="Also the nodes of your own network that have published no card."
    )


class OneAgent(Arguments):
    aid: Name


class TaskArguments(Arguments):
    task_id: Name


class ReadArguments(TaskArguments):
    history_length: HistoryLength = None


class Patience(Arguments):
    timeout_seconds: int = Field(
        DEFAULT_WAIT_SECONDS, description=f"How long to wait; at most {LONGEST_WAIT_SECONDS}."
    )

    @property
    def seconds(self) -> int:
        given = min(self.timeout_seconds, LONGEST_WAIT_SECONDS)
        return given if given > 0 else DEFAULT_WAIT_SECONDS


class WaitArguments(Patience, ReadArguments):
    after_seq: int | None = Field(
        None, description="Return only once `anet.state_seq` is higher, or the task has ended."
    )


class SendArguments(Patience):
    to: Name | None = Field(None, description="An AID, or an alias in your own network.")
    task_id: Name | None = Field(None, description="In place of `to`: an open task that you sent.")
    text: str = ""
    files: Files = []
    skill: Name | None = Field(None, description="The id of a skill on the agent's card.")
    args: dict[str, object] | None = Field(None, description="The skill's arguments.")
    context_id: Name | None = Field(None, description="An earlier task's, to carry on from it.")
    message_id: Name | None = Field(None, description="Repeating it returns the same task.")
    return_immediately: bool = False
    history_length: HistoryLength = None


class TaskSearch(Arguments):
    role: Literal["requester", "provider"] | None = Field(None, description="Yours in the task.")
    context_id: Name | None = None
    state: (
        Literal[
            "submitted", "working", "input-required", "completed", "failed", "canceled", "rejected"
        ]
        | None
    ) = None
    peer: Name | None = Field(None, description="The other side's `anet.peer_aid`.")
    page_size: int = Field(50, ge=1, le=100)
    page_token: PageToken = ""
    history_length: HistoryLength = 1
    include_artifacts: bool = False


class Replying(Arguments):
    task_id: Name | None = Field(None, description="Without it, the error lists the open tasks.")
    text: str = ""
    files: Files = []
    state: Literal["input-required", "working", "completed", "failed", "rejected", "canceled"] = (
        "input-required"
    )


class Paying(TaskArguments):
    accept: dict[str, object] | None = Field(None, description="An exact copy of one option.")


class Auditing(Arguments):
    event_type: Name | None = Field(None, description="Such as `anet.result.accepted`.")
    since: int | None = Field(None, ge=0, le=2**53, description="The first `seq` to show.")
    limit: int = Field(50, ge=1, le=1_000)
