"""The interface between a node and its runtime."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from logging import Logger
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from hub.protocol.approvals import ToolUse, Verdict
from hub.protocol.reports import Usage
from hub.protocol.tasks.models import Step
from hub.protocol.tasks.trails import Trail
from node.processes.supervisor import NodeProcesses

FILES_IN, FILES_OUT = "ANET_FILES_IN", "ANET_FILES_OUT"
"""In a turn's env: the folder of the files sent with the task, and one for files to send back."""

SETUP_STEP = "setup-"
"""Begins the id of a step that tells how the agent was set up, and so is none of its work."""


class Exchange(NamedTuple):
    prompt: str
    answer: str


class Conversation(Protocol):
    """A node's stored state for one conversation, kept across restarts."""

    async def agent_id(self) -> str | None:
        """Return the agent's own id for this conversation, if any."""

    async def save_agent_id(self, agent_id: str | None) -> None: ...

    async def history(self) -> list[Exchange]:
        """Return the earlier exchanges, oldest first, for agents that keep no history."""

    async def append(self, exchange: Exchange) -> None: ...


class Output(Protocol):
    """A run's live output. It goes to viewers, and is saved if the run is interrupted."""

    def write(self, text: str) -> None:
        """Append text. Raise `AnetError` (`result_too_large`) past the size limit."""

    def step(self, step: Step) -> None: ...


class Permissions(Protocol):
    async def ask(self, use: ToolUse) -> Verdict:
        """Ask the owner to approve a tool call. Cancelling this withdraws the request.

        It may take a day, so keep reading the agent's other output meanwhile.
        """


class Meter(Protocol):
    def add(self, usage: Usage, *, model_calls: int = 0) -> None:
        """Add the usage since the last call. Passing one of the node's caps cancels the run."""


class RemoteTaskNotes(Protocol):
    """Maps our tasks to their tasks at a remote agent, so that none is left open."""

    def following(self, task_id: str) -> AbstractContextManager[str]:
        """Mark the task as handled by a run during the block. Yield its remote id, or ""."""

    async def opened(self, task_id: str, remote_id: str) -> None: ...

    async def ended(self, task_id: str) -> None: ...

    async def give_up(self, task_id: str) -> None:
        """Schedule the remote task, if any, to be canceled, retrying until that works."""


@dataclass(frozen=True)
class HubTools:
    """The hub's MCP server (Streamable HTTP), with a token that lasts as long as this run."""

    url: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class Turn:
    """Everything that a runtime is given to run one turn of a task."""

    text: str
    workdir: Path
    env: Mapping[str, str] = field(repr=False)
    conversation: Conversation
    output: Output
    log: Logger
    processes: NodeProcesses
    permissions: Permissions
    meter: Meter
    hub_tools: HubTools
    claimed: Callable[[], Awaitable[object]]
    """Returns once the task is this run's. Until then, an agent may be told nothing."""
    task_id: str = ""
    answering: bool = False
    """Whether `text` answers the question that this task asked with `NeedsInput`."""
    trail: Trail = field(default_factory=Trail)
    """What led to this task. A call to another agent sends it on, with this run added."""
    remote_tasks: RemoteTaskNotes | None = None
    off_the_clock: Callable[[], AbstractContextManager[None]] = nullcontext
    """While this block lasts, the run's time-out does not count."""


class Runtime(Protocol):
    async def run(self, turn: Turn) -> str:
        """Do one turn and return its result.

        Raises `AnetError` with the cause when there is no result. With the reason `usage_limit`
        (and perhaps `resets_at`, in Unix seconds) or `login_expired`, the task waits and does not
        fail. When cancelled, it ends every process that it started before the cancellation goes on.

        The fact `at_fault="node"` says that any task would have met the error. If the run has
        shown no text and no step, it must have had no effect, since it may be tried again.
        `at_fault="task"` says that the node is well.
        """


@runtime_checkable
class Interactive(Protocol):
    """A runtime whose conversations can also be opened in the agent's own terminal UI."""

    def in_terminal(
        self, agent_id: str, env: Mapping[str, str], private: Path
    ) -> tuple[list[str], dict[str, str]]:
        """Return the command and env to open a conversation. Put secret files in `private`."""

    def require_conversation(self, agent_id: str, env: Mapping[str, str]) -> None:
        """Raise `AnetError` unless the node could resume that conversation."""


class NeedsInput(Exception):
    """Raised to ask the sender a question. Their answer is the conversation's next turn."""

    def __init__(self, question: str) -> None:
        super().__init__(question)
        self.question = question
