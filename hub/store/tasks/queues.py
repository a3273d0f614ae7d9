"""Load what the rules need to accept a task: its node's queue, recent skill calls, its tree."""

from dataclasses import dataclass

from hub.protocol.nodes.inbound import InboundPolicy
from hub.protocol.payments.skills import SkillCall
from hub.store.engines.base import Transaction
from hub.store.tasks.queries import OPEN_STATES
from hub.support.clock import earliest_now, latest_now

_MINUTE, _DAY = 60, 86_400


@dataclass(frozen=True)
class Calls:
    """Counts of one skill's open and recent calls. Only accepted calls count."""

    skill: str
    args_bytes: int
    open: int
    this_minute: int
    callers_open: int
    callers_this_minute: int
    callers_today: int


@dataclass(frozen=True)
class Queue:
    alias: str
    node_deleted: bool
    open_tasks: int
    owner_id: str
    policy: InboundPolicy
    held: int
    held_for_sender: int
    calls: Calls | None
    """Set when the task calls a skill."""

    @property
    def price(self) -> int:
        """The price of the called skill, or 0."""
        terms = self.policy.skills.get(self.calls.skill) if self.calls else None
        return terms.price if terms else 0


@dataclass(frozen=True)
class Tree:
    parent_canceled: bool = False
    runs: int = 0
    """Below its root, since that last started."""


async def queue_of(
    tx: Transaction, node_id: str, sender_user_id: str, call: SkillCall | None
) -> Queue:
    held = "SELECT count(*) FROM tasks INDEXED BY tasks_held WHERE node_id = :id AND state = 'held'"
    (row,) = await tx.all(
        f"""SELECT alias, owner_id, gatekeeping AS policy, deleted_at IS NOT NULL AS node_deleted,
                   ({held}) AS held, ({held} AND sender_user_id = :user_id) AS held_for_sender,
                   (SELECT coalesce(sum(count), 0) FROM task_counts
                    WHERE of_id = :id AND state IN ({OPEN_STATES})) AS open_tasks
            FROM nodes WHERE id = :id""",
        id=node_id,
        user_id=sender_user_id,
    )
    row["policy"] = InboundPolicy.model_validate_json(row["policy"])
    return Queue(**row, calls=await _calls(tx, node_id, sender_user_id, call) if call else None)


async def _calls(tx: Transaction, node_id: str, user_id: str, call: SkillCall) -> Calls:
    recent = "SELECT count(*) FROM skill_calls WHERE node_id = :id AND skill = :skill AND at >"
    unended = f"""SELECT count(*) FROM tasks INDEXED BY tasks_by_node
                  WHERE node_id = :id AND state IN ({OPEN_STATES}) AND skill = :skill"""
    (row,) = await tx.all(
        f"""SELECT ({unended}) AS open, ({unended} AND sender_user_id = :user_id) AS callers_open,
                   ({recent} :now - {_MINUTE}) AS this_minute,
                   ({recent} :now - {_MINUTE} AND user_id = :user_id) AS callers_this_minute,
                   ({recent} :now - {_DAY} AND user_id = :user_id) AS callers_today""",
        id=node_id,
        skill=call.skill,
        user_id=user_id,
        now=earliest_now(),
    )
    return Calls(call.skill, len(call.args_json.encode()), **row)


async def count_call(tx: Transaction, node_id: str, skill: str, user_id: str) -> None:
    key = {"node_id": node_id, "skill": skill}
    await tx.insert("skill_calls", key | {"user_id": user_id, "at": latest_now()})
    await tx.execute(
        "DELETE FROM skill_calls WHERE node_id = :node_id AND skill = :skill AND at < :before",
        before=earliest_now() - _DAY,
        **key,
    )


async def tree_of(tx: Transaction, root_id: str, parent_id: str | None) -> Tree:
    (row,) = await tx.all(
        """SELECT (SELECT state = 'canceled' FROM tasks WHERE id = :parent_id) AS parent_canceled,
                  (SELECT count(*) FROM tasks WHERE root_id = root.id
                   AND created_at >= coalesce(root.started_at, 0)) AS runs
           FROM tasks root WHERE id = :root_id""",
        parent_id=parent_id,
        root_id=root_id,
    )
    return Tree(**row)
