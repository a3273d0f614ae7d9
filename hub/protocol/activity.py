"""How much a network has done over time."""

from datetime import datetime

from pydantic import Field

from hub.protocol.base import Model


class ActivityQuery(Model):
    minutes: int = Field(1, ge=1, le=360, description="The length of one period.")
    periods: int = Field(60, ge=1, le=240, description="The last is the present one.")


class Period(Model):
    """A task counts each time that it ends, so a retry does not erase its failure."""

    start: datetime
    completed: int = 0
    failed: int = Field(0, description="Expired tasks included; canceled and rejected ones not.")
    tokens: int = 0
    cost: float | None = Field(None, description="Dollars, where agents report them.")
