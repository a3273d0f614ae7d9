"""The commands' advice as the control room gives it: with a key, wherever it has one."""

import re
from typing import TYPE_CHECKING

from anet_tui.formatting.advice import refusal_advice, task_advice
from anet_tui.tui.input.actions import keyed
from hub.protocol.errors import AnetError

if TYPE_CHECKING:  # Its models would delay the first frame.
    from hub.protocol.tasks.models import TaskSummary

KEYS = {
    "approvals ls": "{room.show_approvals:6}",
    "network ls": "{room.show_networks:N}",
    "network use": "{room.show_networks:N}",
    "node create": "{nodes.add:a} in Nodes",
    "node ls": "{room.show_nodes:2}",
    "node rm": "{nodes.delete:d} in Nodes",
    "resume": "{nodes.resume:p} in Nodes",
    "schedule rm": "{schedules.remove_schedule:d} in Schedules",
    "task continue": "{tasks.carry_on:C} in Tasks",
    "task ls": "{room.show_tasks:3}",
    "task reassign": "{tasks.reassign:a} in Tasks",
    "task retry": "{tasks.retry:r} in Tasks",
}
_COMMAND = re.compile(rf"`anet ({'|'.join(KEYS)})\b[^`]*`")


def refusal_text(error: AnetError) -> str:
    return _followed_by(error.message, refusal_advice(error))


def detail_text(task: "TaskSummary") -> str:
    return _followed_by(task.detail or "", task_advice(task))


def _followed_by(cause: str, advice: str) -> str:
    return f"{cause} {_COMMAND.sub(lambda found: keyed(KEYS[found[1]]), advice)}".rstrip()
