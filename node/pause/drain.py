"""Let a daemon's runs finish before it stops."""

from node.control.models import Unfinished
from node.fleet import Fleet


def unfinished(fleet: Fleet) -> list[Unfinished]:
    """List unfinished runs. While the drain lock is held, an empty list stays empty."""
    fleet.holds.drain.look()
    left = [
        Unfinished(node=member.folder.alias, task_id=attempt.task_id, waits_for_a_person=waits)
        for member in fleet.members
        if member.node
        for attempt, waits in member.node.worker.unfinished().items()
    ]
    fleet.holds.drained = fleet.holds.drain.held and not left
    return left
