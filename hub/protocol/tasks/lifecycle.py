"""The states of a task and the allowed transitions between them."""

from enum import StrEnum


class State(StrEnum):
    QUEUED = "queued"
    ACCEPTED = "accepted"
    HELD = "held"
    RUNNING = "running"
    INPUT_REQUIRED = "input-required"
    COMPLETED = "completed"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELED = "canceled"
    EXPIRED = "expired"

    @property
    def ended(self) -> bool:
        return self not in OPEN

    @property
    def needs_someone(self) -> bool:
        """Whether the task waits until a person acts."""
        return self in (State.HELD, State.INPUT_REQUIRED)


class Move(StrEnum):
    ACCEPT = "accept"
    HOLD = "hold"
    ADMIT = "admit"
    REJECT = "reject"
    START = "start"
    ASK = "ask"
    ANSWER = "answer"
    PAY = "pay"
    COMPLETE = "complete"
    FAIL = "fail"
    CANCEL = "cancel"
    EXPIRE = "expire"
    RETRY = "retry"
    REASSIGN = "reassign"
    SUSPEND = "suspend"


OPEN = frozenset({State.QUEUED, State.ACCEPTED, State.HELD, State.RUNNING, State.INPUT_REQUIRED})
UNFINISHED = frozenset({State.FAILED, State.REJECTED, State.CANCELED, State.EXPIRED})

MOVES: dict[Move, tuple[frozenset[State], State]] = {
    Move.ACCEPT: (frozenset({State.QUEUED}), State.ACCEPTED),
    Move.HOLD: (frozenset({State.QUEUED}), State.HELD),
    Move.ADMIT: (frozenset({State.HELD}), State.QUEUED),
    Move.REJECT: (OPEN, State.REJECTED),
    Move.START: (frozenset({State.ACCEPTED, State.INPUT_REQUIRED}), State.RUNNING),
    Move.ASK: (OPEN - {State.HELD}, State.INPUT_REQUIRED),
    Move.ANSWER: (frozenset({State.INPUT_REQUIRED}), State.QUEUED),
    Move.PAY: (frozenset({State.INPUT_REQUIRED}), State.QUEUED),
    Move.COMPLETE: (OPEN - {State.HELD}, State.COMPLETED),
    Move.FAIL: (OPEN - {State.HELD}, State.FAILED),
    Move.CANCEL: (OPEN, State.CANCELED),
    Move.EXPIRE: (frozenset({State.QUEUED}), State.EXPIRED),
    Move.RETRY: (UNFINISHED, State.QUEUED),
    Move.REASSIGN: (OPEN | UNFINISHED, State.QUEUED),
    Move.SUSPEND: (frozenset({State.RUNNING}), State.QUEUED),
}

# These begin a new attempt, so whatever the old one still reports is refused.
NEW_ATTEMPT = frozenset({Move.ANSWER, Move.RETRY, Move.REASSIGN, Move.SUSPEND})


def allows(state: State, move: Move) -> bool:
    return state in MOVES[move][0]


def destination(move: Move) -> State:
    return MOVES[move][1]
