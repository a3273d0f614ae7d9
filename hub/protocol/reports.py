"""Wire models for reports: model usage, and a network's activity over time."""

from datetime import date, datetime

from pydantic import Field

from hub.protocol.base import Model


class Usage(Model):
    input_tokens: int = Field(0, ge=0, le=10**15, description="Cached ones included.")
    output_tokens: int = Field(0, ge=0, le=10**15)
    cost: float | None = Field(
        None, ge=0, le=1e9, description="Dollars, if the agent reports them."
    )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=sum(costs) if costs else None,
        )

    def __sub__(self, earlier: "Usage") -> "Usage":
        """Return the usage added since `earlier`. An out-of-order report adds nothing."""
        return Usage(
            input_tokens=max(self.input_tokens - earlier.input_tokens, 0),
            output_tokens=max(self.output_tokens - earlier.output_tokens, 0),
            cost=None if self.cost is None else max(self.cost - (earlier.cost or 0), 0),
        )


class UsageFilter(Model):
    days: int = Field(7, ge=1, le=366, description="Today and the days before it.")
    utc_offset: int = Field(
        0, ge=-18 * 3600, le=18 * 3600, description="Of the reader, in seconds."
    )


class DailyUsage(Usage):
    day: date
    node: str
    node_id: str
    tasks: int


class ActivityQuery(Model):
    minutes: int = Field(1, ge=1, le=360, description="The length of one period.")
    periods: int = Field(60, ge=1, le=240, description="The last is the present one.")


class Period(Model):
    """One period's totals. A task counts each time it ends, so a retry hides no failure."""

    start: datetime
    completed: int = 0
    failed: int = Field(0, description="Expired tasks included; canceled and rejected ones not.")
    tokens: int = 0
    cost: float | None = Field(None, description="Dollars, where agents report them.")
