"""A node's spending limits for automatic, agent and manual payments, set by the operator."""

from typing import Annotated, Literal, NamedTuple

from pydantic import ConfigDict, Field

from hub.protocol.base import Model, Name
from hub.protocol.errors import Reason
from hub.protocol.limits import CREDITS

Tier = Literal["auto", "agent", "manual"]
Limit = Annotated[int, Field(ge=0, le=CREDITS, strict=True)]

LIMITS = ("auto_max", "agent_max", "agent_daily_max", "explicit_max", "daily_max")


class SpendingPolicy(Model):
    model_config = ConfigDict(extra="forbid")  # A mistyped limit must not pass for a set one.

    auto_max: Limit = Field(0, description="One payment that nobody is asked about.")
    agent_max: Limit = Field(0, description="One payment by `submit_payment`.")
    agent_daily_max: Limit = Field(0, description="A day's payments by `submit_payment`.")
    explicit_max: Limit = Field(0, description="One payment by the operator.")
    daily_max: Limit = Field(0, description="All of a day's payments.")
    payees: list[Name] = Field(
        [], max_length=1_000, description="Whom others than the operator pay."
    )


class PolicyChange(Model):
    limits: dict[str, Limit] = {}
    add_payees: list[Name] = []
    remove_payees: list[Name] = []


class Spent(NamedTuple):
    """One local day's spending. Every signed payment counts, even if later refunded."""

    total: int
    by_agent: int


class Blocked(NamedTuple):
    reason: Reason
    limit: str | None = None
    """The setting that is in the way. For the operator alone."""
    needed: int = 0
    """What that setting would have to be."""


def limits_in_the_way(
    policy: SpendingPolicy, tier: Tier, amount: int, spent: Spent
) -> list[Blocked]:
    single = {"auto": "auto_max", "agent": "agent_max", "manual": "explicit_max"}[tier]
    needs = [(Reason.OVER_SINGLE_LIMIT, single, amount)]
    if tier == "agent":
        needs.append((Reason.OVER_AGENT_DAILY_LIMIT, "agent_daily_max", spent.by_agent + amount))
    needs.append((Reason.OVER_DAILY_LIMIT, "daily_max", spent.total + amount))
    return [Blocked(why, name, need) for why, name, need in needs if need > getattr(policy, name)]
