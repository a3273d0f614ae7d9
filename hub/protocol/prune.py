"""Wire models for pruning old finished tasks in steps, and telling machines what was removed."""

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
    """An earlier prune. Its times are relative to now, so clocks need not agree."""

    id: str
    ago: float = Field(description="Seconds since its last step.")
    older_than: float = Field(description="It covered what is this old by now.")


class StoredIds(Age):
    """The ids whose text a machine stores. With `dry_run`, prunable ones count as pruned."""

    node_id: Name | None = Field(None, description="One of yours, even a deleted one.")
    task_ids: list[str] = Field([], max_length=IDS_AT_ONCE)
    context_ids: list[str] = Field([], max_length=IDS_AT_ONCE)


class PruneStatus(Model):
    """Which ids were kept or pruned. An id in no list is unknown, and may be another hub's."""

    kept_tasks: set[str] = set()
    pruned_tasks: set[str] = set()
    pruned_contexts: set[str] = Field(set(), description="Conversations with no task left.")
    begun: set[str] = Field(
        set(), description="Asked with no ids: the node's tasks that stay, but ran that long ago."
    )
