"""Place a delegated task in its tree, and limit how far agents can delegate."""

from dataclasses import dataclass

from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import DELEGATION_DEPTH, RUNS_PER_ROOT
from hub.protocol.tasks.models import NewTask
from hub.protocol.tasks.trails import Trail
from hub.services import access
from hub.services.callers import Caller
from hub.services.tasks.service import Tasks
from hub.store.records import TaskRecord
from hub.store.store import Store


@dataclass(frozen=True)
class Ancestry:
    parent: TaskRecord | None = None
    depth: int = 0
    trail: str | None = None
    awaited_by: str | None = None


async def ancestry_of(store: Store, tasks: Tasks, caller: Caller, new: NewTask) -> Ancestry:
    if caller.run:  # An agent does not get to say: its token does.
        parent = await tasks.find(caller, caller.run.task_id)
    elif new.parent_id:
        parent = await _named_parent(store, tasks, caller, new.parent_id)
    elif new.trail:
        return await _from_trail(store, caller, new, new.trail)
    else:
        return Ancestry()
    return Ancestry(parent, parent.depth + 1, parent.trail)


async def _named_parent(store: Store, tasks: Tasks, caller: Caller, task_id: str) -> TaskRecord:
    if await store.task_queries.network_of(task_id) not in (None, caller.network_id):
        raise AnetError(
            Reason.CROSS_NETWORK_PARENT, "The parent is in another network; leave it out."
        )
    parent = await tasks.find(caller, task_id)
    access.require_task_manager(caller, parent)
    return parent


async def _from_trail(store: Store, caller: Caller, new: NewTask, trail: Trail) -> Ancestry:
    """Derive ancestry from a trail. Set a parent only if the sender could have named it."""
    run = None
    for mark in reversed(trail.runs):
        if run := await store.trails.run_marked(mark):
            break
    parent = run if run and not new.guest and _is_own_run(caller, run) else None
    depth = max(trail.depth, parent.depth if parent else 0) + 1
    return Ancestry(parent, depth, " ".join(trail.runs) or None, run.claim if run else None)


def _is_own_run(caller: Caller, run: TaskRecord) -> bool:
    same_owner = (caller.user_id, caller.network_id) == (run.node_owner_id, run.network_id)
    return same_owner and not caller.send_to and caller.node_id in (None, run.node_id)


@dataclass(frozen=True)
class TreeLimits:
    depth: int = DELEGATION_DEPTH
    runs: int = RUNS_PER_ROOT

    def refusal(self, depth: int, runs_so_far: int) -> AnetError | None:
        if runs_so_far >= self.runs:
            return AnetError(
                Reason.RUN_LIMIT,
                f"The limit of {self.runs} tasks under one root task is reached; answer with what "
                "you have, or raise `max_runs` in the hub's server/config.json.",
            )
        if depth > self.depth:
            return AnetError(
                Reason.DEPTH_LIMIT,
                f"Work may be handed on {self.depth} times, and this would be once more; do it "
                "yourself, or raise `max_depth` in the hub's server/config.json.",
            )
        return None
