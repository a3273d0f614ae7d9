"""Wire models of skill terms and calls. Only the node knows what a skill runs."""

import json
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from hub.protocol import limits
from hub.protocol.base import Model, Name
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import State


def _explain_id(value: object, check: ValidatorFunctionWrapHandler) -> object:
    try:
        return check(value)
    except ValidationError:
        raise ValueError(
            "a skill's id is up to 64 letters, digits, '_', '.', ':' and '-', "
            "starting with a letter or digit"
        ) from None


SkillId = Annotated[
    str, StringConstraints(pattern=r"^\w[\w.:-]{0,63}$"), WrapValidator(_explain_id)
]
Effect = Literal["OK", "UNVERIFIED", "FAILED", "UNAVAILABLE", "PAYMENT_REQUIRED"]
CallLimit = Annotated[int, Field(ge=1, le=10**9)]

LONGEST_CALL_SECONDS = 86_400
"""Also the time-out of a skill whose node names none."""
CallSeconds = Annotated[float, Field(gt=0, le=LONGEST_CALL_SECONDS)]

SURELY_NOT_RUN = frozenset(
    {Reason.SKILL_UNAVAILABLE, Reason.INVALID_ARGS, Reason.PROGRAM_MISSING, Reason.BAD_CONFIG}
)
_SURELY_FAILED = frozenset({Reason.BACKEND_FAILED, Reason.INVALID_OUTPUT, Reason.RESULT_TOO_LARGE})


class Terms(Model):
    """A skill's price and limits. A user and all their nodes count as one caller."""

    price: int = Field(0, ge=0, le=limits.CREDITS, strict=True, description="Credits a call.")
    allow_only: bool = Field(False, description="Only for allowed and trusted peers.")
    timeout: CallSeconds = Field(LONGEST_CALL_SECONDS, description="Seconds for one call.")
    per_caller_per_min: CallLimit = 60
    per_caller_per_day: CallLimit = 2_000
    per_caller_inflight: CallLimit = 16
    global_per_min: CallLimit = 1_200
    max_inflight: CallLimit = 256
    max_args_bytes: int = Field(4_096, ge=2, le=limits.TEXT_BYTES)


class Offer(Terms):
    description: Annotated[str, StringConstraints(max_length=2_000)] = ""
    tags: list[Name] = Field([], max_length=20)
    args_schema: dict[str, Any] | None = Field(None, description="A JSON Schema.")


class SkillCall(Model):
    """A skill id and arguments, sent as the task's text so signatures and receipts cover both."""

    skill: SkillId
    args: dict[str, JsonValue] = {}

    @property
    def text(self) -> str:
        return _compact(self.model_dump())

    @property
    def args_json(self) -> str:
        return _compact(self.args)

    @classmethod
    def parse(cls, text: str) -> "SkillCall":
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            raise AnetError(
                Reason.INVALID_INPUT, 'A skill call is {"skill": ID, "args": {...}}; correct it.'
            ) from None


def _compact(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except ValueError:
        raise AnetError(Reason.INVALID_INPUT, "JSON has no NaN or Infinity; use null.") from None


def effect_of(state: State, reason: str | None, started: bool) -> Effect | None:
    """Return whether a skill call took effect, or `UNVERIFIED` if that cannot be known."""
    if not state.ended:
        return "PAYMENT_REQUIRED" if state is State.INPUT_REQUIRED else None
    if state is State.COMPLETED:
        return "UNVERIFIED" if reason == Reason.EFFECT_UNVERIFIED else "OK"
    if not started or reason in SURELY_NOT_RUN:
        return "UNAVAILABLE"
    return "FAILED" if reason in _SURELY_FAILED else "UNVERIFIED"
