"""Arranges a task and its subtasks as the rows of a tree."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from hub.client.hub_client import HubClient
from hub.client.pages import pages
from hub.protocol import limits
from hub.protocol.reports import Usage
from hub.protocol.tasks.models import TaskFilter, TaskSummary


@dataclass(frozen=True)
class Branch:
    task: TaskSummary
    prefix: str
    """The lines that lead to it, such as `│ └ `."""
    usage: Usage
    """Its own, and that of all below it."""
    ended_at: datetime | None
    """When the last of all these ended, if they all have."""

    def seconds(self, now: datetime) -> float:
        return ((self.ended_at or now) - self.task.created_at).total_seconds()


async def every_task(hub: HubClient, wanted: TaskFilter) -> list[TaskSummary]:
    """Return the matching tasks from all pages."""
    found = pages(hub.tasks, wanted.model_copy(update={"limit": limits.PAGE_ROWS}))
    return [task async for page in found for task in page.tasks]


async def tasks_below(hub: HubClient, root_id: str) -> list[TaskSummary]:
    return await every_task(hub, TaskFilter(root_id=root_id))


def forest(tasks: Iterable[TaskSummary]) -> list[Branch]:
    """Return the rows of every tree, newest first. A task whose parent is missing is a root."""
    by_id = {task.id: task for task in tasks}
    trees: defaultdict[str | None, list[TaskSummary]] = defaultdict(list)
    for task in by_id.values():
        trees[task.root_id].append(task)
    tops = [task for task in by_id.values() if task.parent_id not in by_id]
    tops.sort(key=lambda task: task.created_at, reverse=True)
    return [row for top in tops for row in branches(top, trees[top.root_id or top.id])]


def branches(top: TaskSummary, others: Iterable[TaskSummary]) -> list[Branch]:
    children: defaultdict[str | None, list[TaskSummary]] = defaultdict(list)
    for task in sorted(others, key=lambda task: task.created_at):
        children[task.parent_id].append(task)

    def walk(task: TaskSummary, prefix: str, indent: str) -> list[Branch]:
        own = children[task.id]
        below = [walk(child, indent + "├ ", indent + "│ ") for child in own[:-1]]
        below += [walk(last, indent + "└ ", indent + "  ") for last in own[-1:]]
        ends = [task.ended_at, *(rows[0].ended_at for rows in below)]
        ended_at = None if None in ends else max(filter(None, ends))
        usage = sum((rows[0].usage for rows in below), task.usage)
        return [Branch(task, prefix, usage, ended_at), *(row for rows in below for row in rows)]

    return walk(top, "", "")
