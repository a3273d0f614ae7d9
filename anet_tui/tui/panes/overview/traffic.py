"""The latest tasks, as a map of who sends work to whom and as a list of events."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from anet_tui.tui.state import clock
from anet_tui.tui.widgets import labels
from anet_tui.tui.widgets.spans import Span
from hub.protocol.events import Event
from hub.protocol.messages import MessageSummary
from hub.protocol.nodes.models import Node, NodeStatus
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskSummary

KEPT = 200

_KEY = attrgetter("key")
_ON_THE_WAY = (State.QUEUED, State.ACCEPTED)
_OUT_OF_WORK = (NodeStatus.OFFLINE, NodeStatus.ERROR, NodeStatus.STOPPED)


class Handoff(NamedTuple):
    """A line of the map: a top-level sender, or a node under someone who sent it tasks."""

    key: tuple[str, str]
    lead: str
    name: str
    tasks: list[TaskSummary]

    @property
    def foremost(self) -> TaskSummary:
        """The latest open task, or else the latest task."""
        return max(self.tasks, key=lambda task: (not task.state.ended, task.created_at))


class Happening(NamedTuple):
    key: object
    at: datetime
    label: Span
    who: str
    what: str
    subject: TaskSummary | MessageSummary | Node

    @property
    def pane(self) -> str:
        if isinstance(self.subject, TaskSummary):
            return "tasks"
        return "nodes" if isinstance(self.subject, Node) else "messages"


class Traffic:
    def __init__(self) -> None:
        self.happenings: deque[Happening] = deque(maxlen=KEPT)
        """Newest first."""
        self._open: dict[str, TaskSummary] = {}
        self._ended: dict[str, TaskSummary] = {}
        self._statuses: dict[str, NodeStatus] = {}

    def take_in(self, tasks: Iterable[TaskSummary], messages: Iterable[MessageSummary]) -> None:
        """Merge loaded tasks and messages with any events that arrived during the load."""
        loaded = sorted(tasks, key=lambda task: task.updated_at)
        for task in loaded:
            self._keep(task)
        found = [*(_of_task(task, task.state, task.updated_at) for task in loaded)]
        found += [_of_message(message) for message in messages if message.kind == "message"]
        once = {each.key: each for each in (*found, *self.happenings)}.values()
        newest = sorted(once, key=lambda each: each.at, reverse=True)[:KEPT]
        self.happenings = deque(newest, maxlen=KEPT)

    def forget_tasks(self) -> None:
        self._open, self._ended = {}, {}
        of_nodes = (each for each in self.happenings if isinstance(each.subject, Node))
        self.happenings = deque(of_nodes, maxlen=KEPT)

    def know(self, nodes: Iterable[Node]) -> None:
        self._statuses = {node.id: self._statuses.get(node.id, node.status) for node in nodes}

    def notice(self, event: Event) -> None:
        if task := event.task:
            self._keep(task)
            if (move := event.transition) and move.state not in _ON_THE_WAY:
                self._add(_of_task(task, move.state, move.at))
        elif (message := event.message) and message.kind == "message":
            self._add(_of_message(message))
        elif node := event.node:
            before, self._statuses[node.id] = self._statuses.get(node.id), node.status
            if before not in (None, node.status) and {before, node.status} & {*_OUT_OF_WORK}:
                label = labels.status_label(node.status)
                self._add(
                    Happening(event.id, clock.now(), label, node.alias, node.detail or "", node)
                )

    def links(self) -> list[Handoff]:
        """Return the map's lines: people first, then the nodes they use, and so on down."""
        sent: defaultdict[str, defaultdict[str, list[TaskSummary]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for task in (*self._ended.values(), *self._open.values()):
            sent[task.sender_id][task.node_aid or task.node_id].append(task)

        def below(sender: str, indent: str) -> Iterator[Handoff]:
            # Taken out as it is drawn, so a node's links appear once and a circle ends.
            targets = sorted(sent.pop(sender, {}).items(), key=lambda each: each[1][-1].node)
            for number, (target, tasks) in enumerate(targets, start=1):
                last = number == len(targets)
                lead = indent + ("└▸" if last else "├▸")
                yield Handoff((sender, target), lead, tasks[-1].node, tasks)
                yield from below(target, indent + ("  " if last else "│ "))

        receivers = {target for targets in sent.values() for target in targets}
        tops = {who: [t for tasks in to.values() for t in tasks] for who, to in sent.items()}
        links = []
        for who in sorted(tops, key=lambda who: (who in receivers, tops[who][-1].sender_user, who)):
            if who in sent:
                task = tops[who][-1]
                name = task.sender_user if who == task.sender_user_id else task.sender
                links += [Handoff(("", who), "", name, tops[who]), *below(who, "")]
        return links

    def _keep(self, task: TaskSummary) -> None:
        """Store the task. Open ones have their own limit, so short tasks push out no long one."""
        known = self._open.pop(task.id, None) or self._ended.pop(task.id, task)
        task = max(task, known, key=lambda copy: copy.version)
        kept = self._ended if task.state.ended else self._open
        kept[task.id] = task
        if len(kept) > KEPT:
            del kept[next(iter(kept))]

    def _add(self, happening: Happening) -> None:
        if happening.key not in map(_KEY, self.happenings):
            self.happenings.appendleft(happening)


def _of_task(task: TaskSummary, state: State, at: datetime) -> Happening:
    title = task.title if task.readable else labels.PRIVATE.text
    key = (task.id, task.attempt, state)
    return Happening(key, at, labels.state_label(state), task.node, task.skill or title, task)


def _of_message(message: MessageSummary) -> Happening:
    title = message.title if message.readable else labels.PRIVATE.text
    return Happening(message.id, message.created_at, Span("» message"), message.to, title, message)
