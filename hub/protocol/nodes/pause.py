"""The notices that all clients show for paused nodes and interrupted tasks."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from hub.protocol.nodes.models import Node, Pause
from hub.protocol.tasks.lifecycle import UNFINISHED, State
from hub.protocol.tasks.models import TaskSummary


class PauseNotice(NamedTuple):
    """One pause and all the nodes that it affects."""

    pause: Pause
    aliases: list[str]

    @property
    def text(self) -> str:
        """The notice for someone at the command line."""
        # One node's try ends a provider's pause for all of them.
        one = len(self.aliases) == 1 or self.pause.by_provider
        return self.sentence(f"`anet resume {self.aliases[0] if one else '--all'}`")

    def sentence(self, resume: str) -> str:
        """The notice, with times in this machine's zone. `resume` is how its reader resumes."""
        pause, who = self.pause, ", ".join(self.aliases)
        if pause.cause == "operator":
            return f"{who}: paused; tasks wait for {resume}."
        if pause.cause == "attached":
            return f"{who}: taken over in a terminal; tasks wait until that ends."
        if pause.cause == "draining":
            return f"{who}: finishing up for a stop; tasks wait until the daemon is back."
        what = "a usage limit" if pause.cause == "limit" else "a login that does not work"
        if pause.resets_at:
            when = f"It resets at {_moment(pause.resets_at)}, and work then goes on"
        else:
            when = f"The next try is at {_moment(pause.retry_at)}" if pause.retry_at else "It waits"
        return f"{who}: paused by {what}. {pause.detail} {when}; {resume} tries now."


def notices(nodes: Iterable[Node]) -> list[PauseNotice]:
    held: defaultdict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.pause:
            held[node.pause.id].append(node)
    return [
        PauseNotice(group[0].pause, [node.alias for node in group])
        for group in held.values()
        if group[0].pause
    ]


def can_continue(task: TaskSummary) -> bool:
    """Return whether the task ended mid-turn. A skill call has no conversation to continue."""
    return task.state in UNFINISHED and task.started_at is not None and not task.skill


def reassign_warning(task: TaskSummary) -> str | None:
    """Return a warning if the task, as it was before reassignment, may still be running."""
    cut_off = task.node_unreachable and task.state in (State.ACCEPTED, State.RUNNING)
    if not (cut_off or (task.reason == "no_response" and task.started_at)):
        return None
    return (
        f"{task.node} could not be reached, so the task may still be running there; "
        "that run is stopped, and its result dropped, once the node is back."
    )


def _moment(moment: datetime) -> str:
    local = moment.astimezone()
    today = local.date() == datetime.now().astimezone().date()
    return f"{local:%H:%M %Z}" if today else f"{local:%a %d %b %H:%M %Z}"
