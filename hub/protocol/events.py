"""The network-wide event stream."""

from typing import Literal

from hub.protocol.base import Model
from hub.protocol.messages import MessageSummary
from hub.protocol.nodes.models import Node
from hub.protocol.tasks.models import TaskSummary, Transition

KEEPALIVE_SECONDS = 30.0


class Event(Model):
    """One change, with the changed thing as it stood when the event was sent.

    A stream opens with the events missed since the given id and then `ready`. Without an id that
    the hub can resume from it opens with `reset`: load everything afresh. One also comes
    when tasks have been pruned. Ids are opaque.
    The kinds from `servers` on only say that those are worth loading again, and are not replayed.
    """

    id: str
    kind: Literal[
        "ready", "reset", "task", "node", "message", "servers", "accounts", "credits", "schedules"
    ]
    task: TaskSummary | None = None
    transition: Transition | None = None
    node: Node | None = None
    message: MessageSummary | None = None
