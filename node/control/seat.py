"""What a terminal needs to take over from a node."""

from pathlib import Path

from pydantic import Field

from hub.protocol.base import Model


class SeatOrder(Model):
    node: str
    context_id: str | None = Field(description="None for the conversation that it has adopted.")
    private: Path = Field(description="The terminal's folder for files that may hold secrets.")


class Seat(Model):
    command: list[str]
    env: dict[str, str] = Field(repr=False)
    workdir: Path
    lease: Path
    """The node's queue is held for as long as this is leased."""
