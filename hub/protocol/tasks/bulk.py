"""Wire models for canceling or retrying many tasks in one request."""

from typing import Literal, Self

from pydantic import Field, model_validator

from hub.protocol import limits
from hub.protocol.base import Model, Name
from hub.protocol.tasks.lifecycle import State

BulkMove = Literal["cancel", "retry"]


class Selection(Model):
    """A filter that selects the tasks that match all of its fields."""

    node: Name | None = None
    state: list[State] = Field([], description="By default, those that allow the move.")
    search: Name | None = Field(None, description="As in the list of tasks.")


class CountQuery(Selection):
    move: BulkMove


class Count(Model):
    states: dict[State, int]
    as_of: int = Field(description="Pass it on, to act on no task that was not counted.")

    @property
    def total(self) -> int:
        return sum(self.states.values())


class BulkOrder(Selection):
    """A bulk request that names its tasks either by `ids` or by a selection."""

    ids: list[Name] = Field([], max_length=limits.IDS_PER_REQUEST, description="Or their starts.")
    as_of: int | None = Field(None, ge=0, lt=2**63, description="From the count; by default, now.")
    cursor: Name | None = None

    @model_validator(mode="after")
    def _names_its_tasks_in_one_way(self) -> Self:
        if bool(self.ids) == bool(self.node or self.state or self.search):
            raise ValueError("give either ids, or at least one of node, state and search")
        return self


class Moved(Model):
    id: str
    state: State
    node: str
    attempt: int
    new_id: str | None = Field(None, description="Its retry, if the task itself stays ended.")


class RefusedTask(Model):
    id: str
    reason: str
    message: str
    case: str | None = Field(None, description="Tells apart refusals with the same reason.")


class BulkResult(Model):
    done: list[Moved]
    refused: list[RefusedTask]
    as_of: int
    next_cursor: str | None = Field(
        None, description="If time ran out, repeat the request with this and `as_of` for the rest."
    )
