"""Removing old finished tasks a step at a time, and how each machine learns what has gone."""

from pydantic import Field

from hub.protocol.base import Model, Name

IDS_AT_ONCE = 200


class Age(Model):
    older_than: float = Field(ge=0, le=2**40, description="Seconds since a task ended.")
    dry_run: bool = False


class PruneOrder(Age):
    cursor: Name | None = None


class Pruned(Model):
    tasks: int = 0
    messages: int = Field(0, description="Plain ones; replies go with their tasks.")
    files: int = 0
    next_cursor: str | None = Field(None, description="Send the order again with it, until null.")


class PastPrune(Model):
    """Its times count back from this answer, so that two machines' clocks need not agree."""

    id: str
    ago: float = Field(description="Seconds since its last step.")
    older_than: float = Field(description="It covered what is this old by now.")


class Holdings(Age):
    """What a machine keeps text of. With `dry_run`, what a prune would remove counts as gone."""

    node_id: Name | None = Field(None, description="One of yours, even a deleted one.")
    task_ids: list[str] = Field([], max_length=IDS_AT_ONCE)
    context_ids: list[str] = Field([], max_length=IDS_AT_ONCE)


class Fates(Model):
    """An id that is in no list is unknown here. It may be another hub's."""

    kept_tasks: set[str] = set()
    pruned_tasks: set[str] = set()
    pruned_contexts: set[str] = Field(set(), description="Conversations with no task left.")
    begun: set[str] = Field(
        set(), description="Asked with no ids: the node's tasks that stay, but ran that long ago."
    )
