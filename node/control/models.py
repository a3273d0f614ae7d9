"""Wire models of the control socket: draining, pruning, payments and taking over."""

from datetime import date
from pathlib import Path

from pydantic import Field

from hub.protocol.base import Model, Name
from hub.protocol.payments.ledger import Credits
from hub.protocol.payments.skills import SkillId
from node.home import Home
from node.payments.limits import SpendingPolicy, Spent
from node.skills.definition import Skill


class TakeoverOrder(Model):
    node: str
    context_id: str | None = Field(description="None for the conversation that it has adopted.")
    private: Path = Field(description="The terminal's folder for files that may hold secrets.")


class TerminalCommand(Model):
    command: list[str]
    env: dict[str, str] = Field(repr=False)
    workdir: Path
    lease: Path
    """The node's queue is held for as long as this is leased."""


class Unfinished(Model):
    node: str
    task_id: str
    waits_for_a_person: bool


def drain_file(home: Home) -> Path:
    """Return the path of the drain lock. The daemon drains while a command holds it."""
    return home.path / "drain.lock"


class AgentFiles(Model):
    """The agent program's own transcripts of conversations that anet is deleting."""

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


class SkillChange(Model):
    id: SkillId
    skill: Skill | None = Field(description="None removes it.")


class RedeemOrder(Model):
    amount: Credits
    reference: Name


class SpendingReport(Model):
    policy: SpendingPolicy
    days: dict[date, Spent] = Field(description="Today first.")
