"""The one interface between anet and a chat service. A platform translates, and decides nothing."""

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
    """Where one conversation takes place."""

    chat: str
    topic: str | None = None

    @property
    def key(self) -> str:
        return f"{self.chat}/{self.topic}" if self.topic else self.chat


class User(Model):
    id: str
    name: str


class Upload(Model):
    """A file that came with a message, and that is fetched only if its sender is admitted."""

    handle: str
    name: str
    media_type: str | None = None
    size: int | None = None


class Said(Model):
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
    """As much text as fits one message. A platform may add its markup in a subclass."""

    text: str


class Toolbox(NamedTuple):
    instructions: str
    tools: Sequence[Json]
    """As MCP's `tools/list` gives them."""


class Throttled(Exception):
    """Nothing was sent, and the same may be tried after `seconds`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class ChatClosed(AnetError):
    """The chat takes nothing until someone there acts, as when the bot is blocked."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.NOT_ACCEPTING, message)


class Refused(AnetError):
    """This message or file will never pass. Any other `AnetError` means: try again later."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.INVALID_INPUT, message)


class Platform(ABC):
    """No error that leaves a platform, and nothing that it logs, may hold one of its secrets."""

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
        """Raises `AnetError` if the settings cannot be right."""

    @abstractmethod
    async def connect(self, commands: Mapping[str, str]) -> User:
        """Check the settings with the service, and return the bot. Repeated after any fault.

        `commands` are the words that may follow a `/`, with what they do.
        """

    @abstractmethod
    async def listen(self, deliver: Deliver) -> NoReturn:
        """Deliver what is meant for the bot, and confirm it only once `deliver` has returned.

        Delivering nothing says that the connection is sound. A fault is raised as `AnetError`.
        """

    @abstractmethod
    async def close(self) -> None: ...

    def check_user_id(self, user_id: str) -> None:  # noqa: B027 (any id will do by default)
        """Raises `AnetError` for what cannot be a user's id on this service."""

    def pairing_link(self, bot: User, code: str) -> str | None:
        return None

    def check_pace(self, at: Address, urgent: bool) -> None:  # noqa: B027 (no limits by default)
        """Raises `Throttled` if a message would now, so that none is prepared in vain."""

    def split(self, text: str, markdown: bool) -> Sequence[Part]:
        """The same parts for the same text, since a delivery resumes by counting them."""
        return [Part(text)]

    async def post(self, to: Address, part: Part, buttons: Sequence[Button] = ()) -> str:
        """Returns the message's id."""
        raise _unable("send messages")

    async def post_file(self, to: Address, name: str, data: bytes) -> str:
        raise _unable("send files")

    async def fetch(self, upload: Upload) -> bytes:
        raise _unable("take files")

    async def edit(self, at: Address, message: str, part: Part, urgent: bool = True) -> None:
        """Also takes its buttons away. What is not urgent must leave room for what is."""
        raise _unable("edit messages")

    async def remove(self, at: Address, message: str) -> None:
        raise _unable("remove messages")

    async def show_typing(self, at: Address) -> None:  # noqa: B027 (a courtesy)
        """For the next five seconds."""

    async def acknowledge(self, press: Pressed, text: str) -> None:  # noqa: B027 (likewise)
        """Tell whoever pressed a button what came of it."""

    async def toolbox(self) -> Toolbox:
        """What an agent is given for the runs of this channel's tasks."""
        raise _unable("lend tools")

    async def call_tool(self, name: str, arguments: Json) -> Json:
        """Returns the result of MCP's `tools/call`."""
        raise _unable("lend tools")


def _unable(what: str) -> Refused:
    return Refused(f"This kind of channel cannot {what}.")
