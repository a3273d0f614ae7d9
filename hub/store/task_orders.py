"""What a task is sorted by: each column as the caller is shown it, and nothing withheld."""

from hub.protocol.sorting import cost_rank
from hub.protocol.tasks import TaskSort
from hub.store.engine import Row
from hub.store.sorted_pages import Value
from hub.store.task_queries import OPEN_STATES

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
    """Of the task `t` and its node `n`."""
    return f"""t.seq, t.id, t.parent_id, t.created_at, t.ended_at, t.cost,
        t.input_tokens, t.output_tokens, {_TEXTS.get(sort, "''")} AS text,
        t.network_id <> :network_id AND n.owner_id <> :user_id AS outsider"""


class TaskValues:
    """Is given rows newest first, and so each task after all that are below it."""

    def __init__(self, sort: TaskSort, moment: float, with_branches: bool) -> None:
        self._sort = sort
        self._moment = moment
        self._with_branches = with_branches
        self._children: dict[str, list[Row]] = {}

    def __call__(self, row: Row) -> Value:
        """Also adds the usage and the end of its branches to the row, and marks it `branched`."""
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
