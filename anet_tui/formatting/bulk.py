"""Text about canceling or retrying many tasks, for the commands and the control room."""

from collections import Counter, defaultdict
from collections.abc import Callable

from anet_tui.formatting.advice import with_advice
from anet_tui.formatting.values import counted, short_id
from hub.protocol.errors import AnetError
from hub.protocol.tasks.bulk import BulkMove, BulkResult, Count, RefusedTask
from hub.protocol.tasks.lifecycle import State

_MOST_NAMED = 5
_DONE = {"cancel": ("Canceled", State.CANCELED), "retry": ("Retried", State.QUEUED)}

HARM = {"cancel": "Their runs stop, and their branches go too.", "retry": "Each runs again."}


def by_state(count: Count) -> str:
    return ", ".join(f"{count.states[state]:,} {state}" for state in State if state in count.states)


def summary(move: BulkMove, result: BulkResult, expected: int = 0) -> str:
    """Summarize a bulk cancel or retry. `expected` is the count that the user confirmed."""
    verb, usual = _DONE[move]
    total = max(expected, reached := len(result.done) + len(result.refused))
    some = f"{len(result.done):,} of " if len(result.done) < total else ""
    states = Counter(task.state for task in result.done if task.state is not usual)
    parts = [f"{verb} {some}{counted(total, 'task')}"]
    if states:
        each = (f"{n:,} {'is' if n == 1 else 'are'} {state}" for state, n in states.items())
        parts.append(f"of those, {', '.join(each)}")
    if total > reached:
        parts.append(f"{total - reached:,} had moved on since the count")
    return "; ".join(parts) + "."


def refusals(
    result: BulkResult, worded: Callable[[AnetError], str] = with_advice
) -> list[tuple[str, str]]:
    """Group the refused tasks by cause. Return a line and a reason code for each."""
    alike: defaultdict[str, list[RefusedTask]] = defaultdict(list)
    for task in result.refused:
        alike[worded(AnetError.from_json(task.model_dump(exclude={"id"})))].append(task)
    lines = []
    for message, tasks in alike.items():
        names = ", ".join(short_id(task.id) for task in tasks[:_MOST_NAMED])
        more = f" and {len(tasks) - _MOST_NAMED:,} more" if len(tasks) > _MOST_NAMED else ""
        lines.append((f"{names}{more}: {message}", tasks[0].reason))
    return lines
