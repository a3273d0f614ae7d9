"""A task's effect, payment, proof and cost in words, for the commands and the control room."""

from typing import NamedTuple

from anet_tui.formatting.values import counted, dollars
from hub.protocol.identity.receipts import Verification
from hub.protocol.tasks.models import TaskSummary


class Fact(NamedTuple):
    value: str
    meaning: str

    def __str__(self) -> str:
        return f"{self.value}: {self.meaning}"


EFFECTS = {
    "OK": Fact("OK", "the skill reported success"),
    "UNVERIFIED": Fact("UNVERIFIED", "it may have taken effect; check before a retry"),
    "FAILED": Fact("FAILED", "the skill ran, and failed"),
    "UNAVAILABLE": Fact("UNAVAILABLE", "the skill did not run"),
    "PAYMENT_REQUIRED": Fact("PAYMENT_REQUIRED", "it runs once it is paid for"),
}
PAYMENTS = {
    "required": Fact("quoted", "nothing is paid yet"),
    "held": Fact("held", "the hub holds it until the task ends"),
    "released": Fact("released", "the seller has it"),
    "returned": Fact("returned", "the buyer has it back"),
    "expired": Fact("expired", "nothing was paid"),
    "rejected": Fact("rejected", "nothing was paid"),
}
RUNS_ON = "Its buyer asked to cancel it, but paid work that has begun runs on."


def price_of(task: TaskSummary) -> str:
    return counted(task.price or 0, "credit")


def receipt_doubt(task: TaskSummary, check: Verification) -> Fact:
    """Why a completed task's receipt is not verified."""
    unsigned = "the result came without one" if task.node_aid else "an outside worker signs nothing"
    return Fact(check.status, unsigned if check.status == "unknown" else check.problem or "")


def sender_doubt(check: Verification) -> Fact:
    """Why a task's sender is not verified."""
    if check.status == "unknown":
        return Fact("the hub's word", "the request is not signed")
    return Fact(check.status, check.problem or "")


def usage_figures(task: TaskSummary) -> list[str]:
    """The task's tokens and its cost, each only if it was reported."""
    tokens = f"{task.input_tokens:,} tokens in, {task.output_tokens:,} out"
    cost = [] if task.cost is None else [dollars(task.cost)]
    return [tokens, *cost] if task.usage.tokens else cost
