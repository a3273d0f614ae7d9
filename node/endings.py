"""Runs that end without a result, and what the agent is told when one is taken up again."""

from hub.protocol.errors import AnetError, Reason
from hub.protocol.work import Attempt, Outcome

_DETAIL_CHARACTERS = 4_000

CARRY_ON = (
    "You were stopped while working on the request below. Go on from where you were: check what "
    "is done already rather than doing it twice, keep to anything that your operator has said "
    "since, and end with your complete answer. Files that you had set aside to send back must be "
    "put there again.\n\n"
)
"""The request follows in full, because the agent may have been stopped before it had stored it."""


def paused() -> AnetError:
    return AnetError(Reason.PAUSED, "It was paused.")


def interrupted(cause: str) -> AnetError:
    return AnetError(
        Reason.INTERRUPTED,
        f"{cause} during this run, which may have done part of its work; "
        "`anet task continue` goes on from there, and `anet task retry` runs it again.",
    )


def failure(attempt: Attempt, error: AnetError, partial_output: str | None = None) -> Outcome:
    detail = error.message.encode(errors="replace").decode()
    if len(detail) > _DETAIL_CHARACTERS:
        detail = detail[: _DETAIL_CHARACTERS - 1] + "…"
    return Outcome(
        attempt=attempt, reason=error.reason, detail=detail, partial_output=partial_output or None
    )
