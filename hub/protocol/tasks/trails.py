"""Trails: the runs that led to a task through A2A or agent://, recorded to stop loops."""

import hashlib
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason

TRAIL_KEY = "anet.trail"
"""Its name in a request's metadata."""
DEEPEST = 10**6

_MARK_CHARACTERS = 32
_MOST_MARKS = 64
_LOOPS = {
    Reason.DEPTH_LIMIT: "handed the work on too many times",
    Reason.RUN_LIMIT: "started too many tasks",
    Reason.WOULD_DEADLOCK: "sent the work back to a node that is busy waiting for it",
}

Mark = Annotated[str, StringConstraints(pattern=rf"^[0-9a-f]{{{_MARK_CHARACTERS}}}$")]
"""The first half of a run's claim. Its hub finds the run by it, and it is of no use as a token."""


class Trail(Model):
    """The runs that led to a task. Any server can read or forge it, so it only adds limits."""

    depth: int = Field(0, ge=0, le=DEEPEST, description="Of the task whose run makes the call.")
    runs: list[Mark] = Field([], max_length=_MOST_MARKS, description="The calling run is last.")

    def through(self, run_token: str) -> "Trail":
        """Return the trail that the run with this token sends when it calls another server."""
        mark = hashlib.sha256(run_token.encode()).hexdigest()[:_MARK_CHARACTERS]
        return Trail(depth=self.depth, runs=[*self.runs, mark][-_MOST_MARKS:])

    @property
    def metadata(self) -> dict[str, Any]:
        return {TRAIL_KEY: self.model_dump()}


def loop_error(server: object, reported: object) -> AnetError | None:
    """Return the error to pass on if `server` reported a loop, or else None."""
    for reason, what in _LOOPS.items():
        if reported == reason:
            return AnetError(
                reason,
                f"{server} {what}; check that the node's URL does not lead back to it.",
                at_fault="task",
            )
    return None
