"""Pages of tasks, at a cost that does not depend on how many are stored.

Each combination of filters has an index that ends in the state, so one state's matches are adjacent
and in order. A page merges one such range for each wanted state, and reads only as far as it needs.
"""

import json
from typing import Any

from hub.protocol.sorting import cost_rank
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import BranchTotal, TaskFilter, TaskSort
from hub.store.engines.base import Engine, Row
from hub.store.records import ListScope, TaskRecord
from hub.store.sorted_pages import SortPosition, Value, chunks, sorted_page
from hub.store.sql import Where, among, containing, cursor_number, literals
from hub.store.tasks.queries import OPEN_STATES, select_tasks

# Narrowest first. The planner has no statistics, and left to itself may walk a whole network.
_INDEXES = {
    "tasks_by_context": {"context_id"},
    "tasks_by_root": {"root_id"},
    "tasks_by_asking": {"asked_in"},
    "tasks_by_both_nodes": {"sender_node_id", "node_id"},
    "tasks_by_sender_node": {"sender_node_id"},
    "tasks_by_node_and_sender": {"node_id", "sender"},
    "tasks_by_node": {"node_id"},
    "tasks_by_sender": {"sender"},
    "tasks_by_state": set(),
}
_OWNER = "(SELECT owner_id FROM nodes WHERE id = t.node_id)"
_NODE_AID = "(SELECT aid FROM nodes WHERE id = t.node_id)"
_SEARCH = f"""
    (SELECT alias FROM nodes WHERE id = t.node_id) || ' ' || t.sender || ' ' || t.state
        LIKE :pattern ESCAPE '!'
    OR length(:search) >= 4 AND substr(t.id, 1, length(:search)) = :search
    OR t.title LIKE :pattern ESCAPE '!' AND :reader IN ('', t.sender_user_id, {_OWNER})"""
_NO_FILTERS = {"sort", "reverse", "limit", "cursor"}
_RETRIED_AS_NEW = """t.stays_ended AND EXISTS (
    SELECT 1 FROM tasks r INDEXED BY tasks_by_origin WHERE r.retry_of = t.id)"""

Filters = dict[str, str]
"""A column, and the parameter that it must equal."""
_TEXTS = {
    "state": f"""CASE WHEN NOT n.online AND t.state IN ({OPEN_STATES}) THEN 'unreachable'
        WHEN t.state = 'queued' AND coalesce(n.pause, n.hold) IS NOT NULL THEN 'paused'
        WHEN t.approvals_waiting > 0 THEN 'approval' WHEN t.pay_state = 'required' THEN 'quote'
        ELSE t.state END""",
    "node": "n.alias",
    "text": """CASE WHEN :reader IN ('', t.sender_user_id, n.owner_id) THEN t.title
        ELSE 'private' END""",
    "sender": "CASE WHEN t.sender_id = :user_id THEN 'you' ELSE t.sender END",
}


def ranked_columns(sort: TaskSort) -> str:
    """Return the SQL columns needed for sorting, from the task `t` and its node `n`."""
    return f"""t.seq, t.id, t.parent_id, t.created_at, t.ended_at, t.cost,
        t.input_tokens, t.output_tokens, {_TEXTS.get(sort, "''")} AS text,
        t.network_id <> :network_id AND n.owner_id <> :user_id AS outsider"""


class TaskValues:
    """Computes tasks' sort values. It needs rows newest first, so descendants come first."""

    def __init__(self, sort: TaskSort, moment: float, with_branches: bool) -> None:
        self._sort = sort
        self._moment = moment
        self._with_branches = with_branches
        self._children: dict[str, list[Row]] = {}

    def __call__(self, row: Row) -> Value:
        """Return the sort value. Add descendants' usage and end time, and set `branched`."""
        if row["outsider"]:
            row.update(cost=None, input_tokens=0, output_tokens=0)
        for child in self._children.pop(row["id"], ()):
            _add(row, child)
        if self._with_branches and row["parent_id"]:
            self._children.setdefault(row["parent_id"], []).append(row)
        value: Value = row["text"]
        if self._sort == "age":
            value = -row["seq"]
        elif self._sort == "time":
            value = min(row["ended_at"] or self._moment, self._moment) - row["created_at"]
        elif self._sort == "cost":
            value = cost_rank(row["cost"], row["input_tokens"] + row["output_tokens"])
        return value


def _add(row: Row, child: Row) -> None:
    ends = row["ended_at"], child["ended_at"]
    row.update(branched=True, ended_at=None if None in ends else max(ends))
    for name in ("cost", "input_tokens", "output_tokens"):
        if child[name] is not None:
            row[name] = (row[name] or 0) + child[name]


class TaskPages:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def page(
        self, scope: ListScope, wanted: TaskFilter, node_id: str | None, sender_node_id: str | None
    ) -> list[TaskRecord]:
        """List tasks, newest first, with one extra row if there is another page."""
        where = Where()
        where.before("t.seq", wanted.cursor)
        runs, values = await self._matching(scope, wanted, node_id, sender_node_id, where)
        return await self._first(runs, values, wanted.limit + 1, "DESC")

    async def selected(
        self,
        scope: ListScope,
        wanted: TaskFilter,
        node_id: str | None,
        as_of: int,
        oldest_first: bool,
    ) -> list[TaskRecord]:
        """Return a page of the tasks that have matched continuously since the event `as_of`."""
        where = _matched_since(wanted, as_of)
        if oldest_first:
            where.add("t.seq > :cursor", cursor=cursor_number(wanted.cursor or "0"))
        else:
            where.before("t.seq", wanted.cursor)
        runs, values = await self._matching(scope, wanted, node_id, None, where)
        return await self._first(runs, values, wanted.limit, "ASC" if oldest_first else "DESC")

    async def count(
        self, scope: ListScope, wanted: TaskFilter, node_id: str | None, as_of: int
    ) -> dict[State, int]:
        """Count, by state, all the tasks that `selected` would return."""
        where = _matched_since(wanted, as_of)
        runs, values = await self._matching(scope, wanted, node_id, None, where)
        rows = await self._db.all(
            f"""SELECT state, count(*) AS count FROM tasks
                WHERE seq IN ({" UNION ".join(runs)}) GROUP BY state""",
            **values,
        )
        return {State(row["state"]): row["count"] for row in rows}

    async def _first(
        self, runs: list[str], values: dict[str, Any], limit: int, direction: str
    ) -> list[TaskRecord]:
        condition = f"t.seq IN ({_merged(runs, direction)}) ORDER BY t.seq {direction}"
        return await select_tasks(self._db, condition, limit=limit, **values)

    async def by_change(
        self, scope: ListScope, wanted: TaskFilter, node_id: str | None, sender_node_id: str | None
    ) -> tuple[list[TaskRecord], str | None, int]:
        """Return a page by last change, the next cursor and the total. It reads every match."""
        runs, values = await self._matching(scope, wanted, node_id, sender_node_id, Where())
        matches = " UNION ".join(runs)
        (counted,) = await self._db.all(f"SELECT count(*) AS total FROM ({matches}) m", **values)
        changed, _, seq = (wanted.cursor or "").partition("-")
        places = await self._db.all(
            f"""SELECT * FROM (SELECT seq, CAST(updated_at * 1e6 AS BIGINT) AS changed FROM tasks
                               WHERE seq IN ({matches})) places
                WHERE :seq IS NULL OR (changed, seq) < (:changed, :seq)
                ORDER BY changed DESC, seq DESC LIMIT :limit""",
            changed=cursor_number(changed) if wanted.cursor else None,
            seq=cursor_number(seq) if wanted.cursor else None,
            limit=wanted.limit + 1,
            **values,
        )
        order = [place["seq"] for place in places[: wanted.limit]]
        more = len(places) > wanted.limit
        cursor = "{changed}-{seq}".format_map(places[-2]) if more else None
        return await self._in_order(order), cursor, counted["total"]

    async def sorted(
        self, scope: ListScope, wanted: TaskFilter, node_id: str | None, sender_node_id: str | None
    ) -> tuple[list[TaskRecord], str | None, dict[str, BranchTotal]]:
        """Return a sorted page, the next cursor, and the totals of each task's branch.

        Time and cost include a task's descendants only if there is no filter.
        """
        where, sort, place = Where(), wanted.sort or "age", SortPosition.of(wanted.cursor)
        where.add("t.seq < :before")
        runs, values = await self._matching(scope, wanted, node_id, sender_node_id, where)
        query = f"""SELECT {ranked_columns(sort)}
                    FROM tasks t CROSS JOIN nodes n ON n.id = t.node_id
                    WHERE t.seq IN ({_merged(runs, "DESC")}) ORDER BY t.seq DESC"""
        unfiltered = not any(wanted.model_dump(exclude=_NO_FILTERS).values())
        rows, cursor = await sorted_page(
            chunks(self._db, query, **values | {"reader": scope.content_of_user_id or ""}),
            TaskValues(sort, place.moment, with_branches=unfiltered),
            wanted.reverse,
            place,
            wanted.limit,
        )
        totals = {
            row["id"]: BranchTotal.model_validate(row | {"usage": row})
            for row in rows
            if "branched" in row
        }
        return await self._in_order([row["seq"] for row in rows]), cursor, totals

    async def _in_order(self, numbers: list[int]) -> list[TaskRecord]:
        tasks = await select_tasks(self._db, f"t.seq {among('n')}", n=json.dumps(numbers))
        found = {task.seq: task for task in tasks}
        return [found[seq] for seq in numbers if seq in found]

    async def _matching(
        self,
        scope: ListScope,
        wanted: TaskFilter,
        node_id: str | None,
        sender_node_id: str | None,
        where: Where,
    ) -> tuple[list[str], dict[str, Any]]:
        """Build the queries for the numbers of the wanted tasks, and their parameters."""
        where.add("TRUE")
        where.add("t.admitted OR t.sender_node_id = :me", me=scope.only_node_id)
        where.add(f"{_OWNER} = :owner_id", owner_id=scope.user_id if wanted.inbound else None)
        reader = scope.content_of_user_id or ""
        where.add(_SEARCH, pattern=containing(wanted.search), search=wanted.search, reader=reader)
        where.add(f":peer IN (t.sender_id, {_NODE_AID})", peer=wanted.peer)
        since = wanted.changed_since
        where.add("t.updated_at >= :since", since=since and since.timestamp())
        given = {"node_id": node_id, "sender_node_id": sender_node_id}
        name, token_id = scope.sent_as or (None, None)  # The name has an index.
        where.add("t.sender_id = :token_id", token_id=token_id)
        given |= {"sender": wanted.sender or name, "context_id": wanted.context_id}
        given |= {"root_id": wanted.root_id, "asked_in": scope.asked_in}
        where.add("t.sender_node_id = :me AND :asked_in IS NOT NULL", asked_in=scope.asked_in)
        runs = [
            run
            for filters in await self._sides(given, scope.only_node_id)
            for run in _runs(filters, set(wanted.state), where)
        ]
        runs.append(_outbound_run(given, set(wanted.state), where, scope.only_node_id))
        caller = {"network_id": scope.network_id, "user_id": scope.user_id}
        return runs, {**caller, **given, **where.values}

    async def _sides(self, given: dict[str, str | None], me: str | None) -> list[Filters]:
        """Return the filter sets to query. A node has two: tasks received and tasks sent."""
        filters = {column: column for column, value in given.items() if value}
        sides = [filters]
        if me:
            ends = [end for end in ("node_id", "sender_node_id") if given[end] in (None, me)]
            sides = [filters | {end: "me"} for end in ends]
        sender_node_id = given["sender_node_id"] or me
        # A node keeps its name for long, so the name as a filter passes most of its tasks or none.
        if given["sender"] and not await self._has_sent_as(sender_node_id, given["sender"]):
            return [side for side in sides if "sender_node_id" not in side]
        return sides

    async def _has_sent_as(self, node_id: str | None, name: str) -> bool:
        query = """SELECT 1 FROM tasks INDEXED BY tasks_by_sender_names
                   WHERE sender_node_id = :id AND sender = :name LIMIT 1"""
        return bool(node_id and await self._db.one(query, id=node_id, name=name))


def _merged(runs: list[str], direction: str) -> str:
    """Merge ordered queries. Each has its own LIMIT, or PostgreSQL would read it in full."""
    cut = (f"SELECT * FROM ({run} ORDER BY t.seq {direction} LIMIT :limit) run" for run in runs)
    return f"{' UNION '.join(cut)} ORDER BY 1 {direction} LIMIT :limit"


def _matched_since(wanted: TaskFilter, as_of: int) -> Where:
    """Exclude tasks that began to match after `as_of`, by a send, a new attempt or a move."""
    arrived = f"e.state = 'queued' OR e.previous NOT IN ({literals(set(wanted.state))})"
    if wanted.search:
        arrived += f" OR NOT ({_SEARCH.replace('t.state', 'e.previous')})"
    where = Where()
    where.add(f"NOT ({_RETRIED_AS_NEW})")
    # As a subquery with one value, PostgreSQL cannot turn it into a join that reads all events.
    where.add(
        f"""(SELECT 1 FROM events e INDEXED BY events_by_task
             WHERE e.kind = 'task' AND e.subject_seq = t.seq AND e.seq > :as_of
               AND ({arrived}) AND e.state IS NOT NULL LIMIT 1) IS NULL""",
        as_of=as_of,
    )
    return where


def _runs(filters: Filters, states: set[State], where: Where) -> list[str]:
    select = "SELECT t.seq FROM tasks t INDEXED BY {} WHERE t.network_id = :network_id AND ".format
    if not (filters or states):
        return [select("tasks_by_network") + str(where)]
    index = next(name for name, columns in _INDEXES.items() if columns <= filters.keys())
    equal = [f"t.{column} = :{parameter}" for column, parameter in filters.items()]
    return [
        select(index) + " AND ".join([f"t.state = '{state}'", *equal, str(where)])
        for state in sorted(states or State)
    ]


def _outbound_run(
    given: dict[str, str | None], states: set[State], where: Where, me: str | None
) -> str:
    """Build the query for tasks that the caller sent to other networks, where they are stored."""
    conditions = [f"t.{column} = :{column}" for column, value in given.items() if value]
    conditions += ["t.sender_node_id = :me" if me else "t.sender_user_id = :user_id", str(where)]
    if states:
        conditions.append(f"t.state IN ({literals(states)})")
    select = "SELECT t.seq FROM tasks t INDEXED BY tasks_outbound"
    return f"{select} WHERE t.sender_network_id = :network_id AND {' AND '.join(conditions)}"
