"""Which command to run next. The hub says what happened; these tables add the advice.

Each command is the subject of its sentence, so that the control room can put a key in its place.
"""

import re
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING

from anet_tui.formatting.values import short_id
from hub.protocol.errors import AnetError, Reason

if TYPE_CHECKING:  # `anet status` loads no models.
    from hub.protocol.tasks.models import TaskSummary

_RETRY = "`anet task retry {id}` runs it again."
_FOLLOW_UP = "`anet send {node} --continue {id} TEXT` follows it up."
_NEW_QUOTE = "`anet task retry {id}` gets a new quote."
_CARD = "`anet card {node}` lists the node's skills."
_INVITE = "`anet invite` makes one."

AFTER_REFUSAL: dict[str, str] = {
    Reason.AID_TAKEN: "`anet login` signs you in as that one, or the hub's admin runs "
    "`anet hub admin assign-aid {aid} YOUR_NAME`.",
    Reason.DISK_FULL: "`anet prune` does that.",
    Reason.FOREIGN_HOST: "`anet up --public-url URL` does that.",
    Reason.INSUFFICIENT_FUNDS: "`anet credit grant` gives credits.",
    Reason.INVITE_EXPIRED: _INVITE,
    Reason.INVITE_INVALID: _INVITE,
    Reason.INVITE_USED: _INVITE,
    Reason.NO_PENDING_QUOTE: "`anet task get {id}` shows where it stands.",
    Reason.QUOTA_EXCEEDED: "`anet uploads clear` removes unsent uploads; the admin has "
    "`anet prune` and `anet hub admin quota`.",
    Reason.QUOTE_EXPIRED: _NEW_QUOTE,
    Reason.TASK_NOT_FOUND: "`anet task ls` shows the ids.",
    Reason.USERNAME_TAKEN: "`anet login` signs you in.",
    "agent_token": "It runs `anet send`, `anet task`, `anet pull`, `anet message` and "
    "`anet node ls`.",
    "aid_has_node": "`anet node rm` does that.",
    "already_member": "`anet network use` switches to it.",
    "bad_node_token": "`anet doctor` on its machine says how to remove it or bring it back.",
    "bad_token": "`anet login` gets a new one, and `anet doctor` says more.",
    "damaged_database": "`anet restore` does that.",
    "database_changed": "`anet restart` does that.",
    "has_credits": "`anet redeem` redeems them.",
    "hub_failing": "`anet doctor` on its machine says more.",
    "invite_only": "`anet invite --role member` prints a line to join with, and "
    "`anet register --invite CODE` takes its code.",
    "last_admin": "`anet hub admin reset-user` signs that account out everywhere.",
    "long_text": "`anet send --attach FILE` does that.",
    "name_in_use": "`anet node rm` deletes the node that has it.",
    "network_token": "`anet login` gets one for the account.",
    "no_file": "`anet task get {id}` lists its files.",
    "no_member": "`anet network members` lists them.",
    "no_node": "`anet node ls` lists them, and `anet node create` adds one.",
    "no_request": "`anet approvals ls` shows those that do.",
    "no_rule": "`anet approvals rules` lists them.",
    "no_schedule": "`anet schedule ls` shows the ids.",
    "no_server": "`anet servers` lists them.",
    "no_token": "`anet token ls` lists them.",
    "no_user": "`anet hub admin users` lists them.",
    "node_offline": "`anet up` on its machine brings it back.",
    "node_paused": "`anet resume {node}` lets it go on.",
    "older_server": "`anet restart --drain` restarts it.",
    "open_files": "`anet restart` restarts it.",
    "other_network": "`anet network ls` shows those it does.",
    "own_fault": "`anet logs` says more.",
    "schedules_full": "`anet schedule rm` makes room.",
    "stale_key": "`anet identity recover` takes it back.",
    "task_completed": _FOLLOW_UP,
    "task_open": "`anet task watch {id}` follows it.",
    "task_unfinished": _RETRY,
    "unsent_uploads": "`anet uploads clear` removes them.",
    "wrong_password": "If you forgot it, the hub's operator can run `anet hub admin reset-user`.",
}
"""By a refusal's `case`, or by its reason if it has none."""

FOR_TASK: dict[str, str] = {
    Reason.CANCELED: _RETRY,
    Reason.CAP_REACHED: _FOLLOW_UP,
    Reason.CAPABILITY_NOT_SERVED: _CARD,
    Reason.INPUT_REQUIRED: "`anet send {node} --continue {id} TEXT` answers it.",
    Reason.INTERRUPTED: _RETRY,
    Reason.NEEDS_OPERATOR_APPROVAL: "`anet pay {id}` pays, and `anet pay {id} --reject` declines.",
    Reason.NO_RESPONSE: _RETRY,
    Reason.NODE_DELETED: "`anet task reassign {id} NODE` gives it to another node.",
    Reason.PENDING_APPROVAL: "The owner does that with `anet inbound approve {id}`.",
    Reason.QUOTA_EXCEEDED: f"Once `anet whoami` shows room, {_RETRY}",
    Reason.QUOTE_EXPIRED: _NEW_QUOTE,
    Reason.SKILL_UNAVAILABLE: _CARD,
}
"""By the reason that a task waits, or ended without a result."""

CONTINUE = (
    "`anet task continue {id}` lets a coding agent go on from where it stopped. "
    "Any other runtime starts over."
)
REMOVE_SCHEDULE = "`anet schedule rm {id}` removes the schedule."


def filled(advice: str, facts: Mapping[str, object]) -> str:
    """Put the facts in `advice`, quoted for a shell. A missing `{id}` is written as `ID`."""
    return re.sub(
        r"\{(\w+)\}", lambda name: shlex.quote(str(facts.get(name[1]) or name[1].upper())), advice
    )


def refusal_advice(error: AnetError) -> str:
    return filled(AFTER_REFUSAL.get(error.case or error.reason, ""), error.facts)


def with_advice(error: AnetError) -> str:
    """The error's message, and then the command to run next, if there is one."""
    return f"{error.message} {refusal_advice(error)}".rstrip()


def task_advice(task: "TaskSummary") -> str:
    """What to run next for a task that waits or did not complete. It may be empty."""
    from hub.protocol.nodes.pause import can_continue

    advice = FOR_TASK.get(task.reason or "", "") if task.readable else ""
    if task.reason == Reason.INTERRUPTED and can_continue(task):
        advice = f"{advice} {CONTINUE}".strip()
    node = task.node_aid if task.external else task.node
    return filled(advice, {"id": short_id(task.id), "node": node})
