"""The error details that a sender from another network may see."""

from hub.protocol.errors import Reason
from hub.protocol.tasks.lifecycle import State

_SAID_TO_THE_SENDER = {
    Reason.PROVIDER_FAILED,
    Reason.NO_RESPONSE,
    Reason.QUOTE_EXPIRED,
    Reason.INVALID_ARGS,
    Reason.SKILL_UNAVAILABLE,
    Reason.CONNECTION_LOST,
}


def outsiders_detail(state: State, reason: str | None, detail: str | None) -> str | None:
    """Replace a backend's error text, which may hold paths, keys or other people's text."""
    if reason in (Reason.PROGRAM_MISSING, Reason.BAD_CONFIG):
        return "The node could not start the work; its owner can see why."
    if state is State.FAILED and reason not in _SAID_TO_THE_SENDER:
        return "The node failed while at it, and may have done a part; its owner can see why."
    return detail
