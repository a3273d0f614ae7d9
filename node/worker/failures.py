"""Errors and outcomes for runs that end without a result, and the prompt that resumes one."""

from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.work import Attempt, Outcome
from hub.support.open_files import ran_out

_DETAIL_CHARACTERS = 4_000

CARRY_ON = (
    "You were stopped while working on the request below. Go on from where you were: check what "
    "is done already rather than doing it twice, keep to anything that your operator has said "
    "since, and end with your complete answer. $ANET_FILES_OUT is a new folder, so check that it "
    "holds the files that you mean to send back.\n\n"
)
"""The request follows in full, because the agent may have been stopped before it had stored it."""

KEPT = "The rest is kept on the node's machine, and the node's status there says where."


def paused() -> AnetError:
    return AnetError(Reason.PAUSED, "It was paused.")


def interrupted(cause: str) -> AnetError:
    return AnetError(
        Reason.INTERRUPTED, f"{cause} during this run, which may have done part of its work."
    )


def unexpected(error: BaseException, doing: str) -> AnetError:
    """Convert an error for a task. For a bug, give only its type: its text may be secret."""
    if known := error if isinstance(error, AnetError) else ran_out(error):
        return known.bare()
    what = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
    return AnetError(
        Reason.INTERNAL, f"The node failed while {doing} ({what}); its log has the details."
    )


def failure(attempt: Attempt, error: AnetError, partial_output: str | None = None) -> Outcome:
    detail = error.message.encode(errors="replace").decode()
    if len(detail) > _DETAIL_CHARACTERS:
        detail = detail[: _DETAIL_CHARACTERS - 1] + "…"
    return Outcome(
        attempt=attempt, reason=error.reason, detail=detail, partial_output=partial_output or None
    )


def failure_in_place_of(outcome: Outcome, error: AnetError) -> Outcome:
    """Turn `outcome` into a failure that keeps its data, with its answer as partial output."""
    kept = {name: getattr(outcome, name) for name in ("steps", "usage", "diff", "files")}
    return failure(outcome.attempt, error, text_of(outcome)).model_copy(update=kept)


def text_of(outcome: Outcome) -> str | None:
    return outcome.result or outcome.question or outcome.partial_output
