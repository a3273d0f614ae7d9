"""Removing old finished tasks, a step at a time."""

from pydantic import Field

from hub.protocol.base import Model, Name


class PruneOrder(Model):
    older_than: float = Field(ge=0, le=2**40, description="Seconds since a task ended.")
    dry_run: bool = False
    cursor: Name | None = None


class Pruned(Model):
    tasks: int = 0
    files: int = 0
    next_cursor: str | None = Field(None, description="Send the order again with it, until null.")
