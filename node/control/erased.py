"""What a prune, or a node's deletion, removes from one machine, and what it leaves there."""

from pydantic import Field

from hub.protocol.base import Model


class AgentFiles(Model):
    """An agent's own record of conversations that anet forgets."""

    node: str
    folder: str | None = Field(description="None if anet does not know this program.")
    transcripts: list[str] = []


class Erased(Model):
    conversations: int = Field(0, description="Of nodes and of the gateway.")
    chat_lines: int = 0
    unsent: list[str] = Field([], description="Folders of what no hub has taken.")
    agent_files: list[AgentFiles] = []
    copies: list[str] = Field([], description="Safety copies, which stay.")
    problems: list[str] = Field([], description="Why a part was left as it is.")

    def __add__(self, other: "Erased") -> "Erased":
        return Erased(**{name: value + getattr(other, name) for name, value in self})
