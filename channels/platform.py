"""The interface between anet and a chat service. A platform only translates."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, NoReturn

from pydantic import Field

from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from node.processes.supervisor import NodeProcesses

Json = dict[str, Any]


class Address(Model):
    """A chat, and optionally a topic in it."""

    chat: str
    topic: str | None = None

    @property
    def key(self) -> str:
        return f"{self.chat}/{self.topic}" if self.topic else self.chat


class User(Model):
    id: str
    name: str


class Upload(Model):
    """A file attached to a message. It is downloaded only if its sender has access."""

    handle: str
    name: str
    media_type: str | None = None
    size: int | None = None


class Said(Model):
    """An incoming chat message."""

    kind: Literal["said"] = "said"
    id: str = Field(description="The same each time that this message is delivered.")
    address: Address
    title: str = Field(description="What the chat is called.")
    private: bool = Field(description="Whether the sender is alone with the bot.")
    sender: User
    text: str = ""
    reply_to: str | None = Field(None, description="The id that `post` gave for a message.")
    uploads: list[Upload] = []
    unreadable: str | None = Field(None, description="What it is, if no agent can take it.")
    facts: dict[str, str] = Field({}, description="Further attributes for the agent's envelope.")


class Pressed(Model):
    kind: Literal["pressed"] = "pressed"
    id: str
    sender: User
    data: str


Arrival = Annotated[Said | Pressed, Field(discriminator="kind")]
Deliver = Callable[[Sequence[Said | Pressed]], Awaitable[None]]


class Button(NamedTuple):
    label: str
    data: str


@dataclass(frozen=True)
class Part:
    """Text that fits in one message. A platform may subclass it to add markup."""

    text: str


class Toolbox(NamedTuple):
    instructions: str
    tools: Sequence[Json]
    """As MCP's `tools/list` gives them."""


class Throttled(Exception):
    """A rate limit was hit and nothing was sent. Retry after `seconds`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class ChatClosed(AnetError):
    """The chat accepts no messages until a user acts, for example by unblocking the bot."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.NOT_ACCEPTING, message)


class Refused(AnetError):
    """The message or file was rejected permanently. Any other `AnetError` can be retried."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.INVALID_INPUT, message)


class Platform(ABC):
    """An adapter for one chat service. Its errors and logs must never contain its secrets."""

    posts = True
    """False if only the agent can write, with tools of the service's own. `post` is then unused."""
    edits = False
    """Whether it has `edit`, `remove` and buttons, and so streams answers and takes decisions."""
    lends_tools = False
    """Whether it has `toolbox` and `call_tool`."""
    vouches = False
    """Whether all whom it passes on are admitted, unless the operator has refused them."""
    sole_id: str | None = None
    """The bot's id, if it is known before `connect`, and two of it may not run at once."""
    processes: NodeProcesses
    """Set before `connect`. It starts programs so that none outlives the daemon."""

    @abstractmethod
    def __init__(self, settings: Mapping[str, Any]) -> None:
        """Read the settings. Raise `AnetError` if they are invalid."""

    @abstractmethod
    async def connect(self, commands: Mapping[str, str]) -> User:
        """Check the settings with the service and return the bot's user.

        This is called again after any failure. `commands` maps slash commands to descriptions.
        """

    @abstractmethod
    async def listen(self, deliver: Deliver) -> NoReturn:
        """Pass incoming messages to `deliver`, and confirm them only after it returns.

        An empty batch reports that the connection works. Raise `AnetError` on failure.
        """

    @abstractmethod
    async def close(self) -> None: ...

    def check_user_id(self, user_id: str) -> None:  # noqa: B027 (any id will do by default)
        """Raise `AnetError` if `user_id` is not a valid user id on this service."""

    def pairing_link(self, bot: User, code: str) -> str | None:
        return None

    def check_pace(self, at: Address, urgent: bool) -> None:  # noqa: B027 (no limits by default)
        """Raise `Throttled` if sending now would, so the caller can skip preparing a message."""

    def split(self, text: str, markdown: bool) -> Sequence[Part]:
        """Split text into messages. Be deterministic: a delivery resumes by counting parts."""
        return [Part(text)]

    async def post(self, to: Address, part: Part, buttons: Sequence[Button] = ()) -> str:
        """Send a message and return its id."""
        raise _unable("send messages")

    async def post_file(self, to: Address, name: str, data: bytes) -> str:
        raise _unable("send files")

    async def fetch(self, upload: Upload) -> bytes:
        raise _unable("take files")

    async def edit(self, at: Address, message: str, part: Part, urgent: bool = True) -> None:
        """Edit a message and remove its buttons. Leave rate capacity free unless `urgent`."""
        raise _unable("edit messages")

    async def remove(self, at: Address, message: str) -> None:
        raise _unable("remove messages")

    async def show_typing(self, at: Address) -> None:  # noqa: B027 (a courtesy)
        """Show a typing indicator for the next five seconds."""

    async def acknowledge(self, press: Pressed, text: str) -> None:  # noqa: B027 (likewise)
        """Show the result of a button press to the user who pressed it."""

    async def toolbox(self) -> Toolbox:
        """Return the instructions and tools given to agents that run this channel's tasks."""
        raise _unable("lend tools")

    async def call_tool(self, name: str, arguments: Json) -> Json:
        """Call one of the channel's tools, and return an MCP `tools/call` result."""
        raise _unable("lend tools")


def _unable(what: str) -> Refused:
    return Refused(f"This kind of channel cannot {what}.")
