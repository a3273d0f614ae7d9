"""Convert tasks and data parts to and from A2A 1.0 JSON."""

import json
import math
from collections.abc import Callable
from datetime import UTC
from typing import Any, Literal

from pydantic_core import from_json

from hub.protocol.errors import Reason
from hub.protocol.identity.receipts import verify_result
from hub.protocol.identity.signing import content_id
from hub.protocol.payments.quotes import x402_metadata
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task, TaskSummary, Words

Json = dict[str, Any]
Side = Literal["requester", "provider"]
"""The reader's side of the task."""
FilePart = Callable[[FileRef], Json]

REPLY = "anet.reply"
RESULT = "anet.result"

_STATES = {
    State.QUEUED: "SUBMITTED",
    State.ACCEPTED: "SUBMITTED",
    State.HELD: "SUBMITTED",
    State.RUNNING: "WORKING",
    State.INPUT_REQUIRED: "INPUT_REQUIRED",
    State.COMPLETED: "COMPLETED",
    State.FAILED: "FAILED",
    State.REJECTED: "REJECTED",
    State.CANCELED: "CANCELED",
    State.EXPIRED: "FAILED",
}
_SPEAKERS = {"sender": "ROLE_USER", "node": "ROLE_AGENT"}
_EXACT_BELOW = 2**53
_DEEPEST = 24
"""Protobuf's parsers stop at 100 levels, and spend three on each of JSON's."""


def data_text(value: object) -> str:
    """Write a data part as canonical text, since protobuf loses integers and key order."""
    plain = json.loads(json.dumps(value), parse_float=_number)
    return json.dumps(plain, ensure_ascii=False, sort_keys=True)


def json_part(text: str) -> dict[str, Any]:
    """Make a `data` part from JSON text, or a text part if protobuf would round or reject it."""
    try:
        value = from_json(text)
    except ValueError:
        return {"text": text}
    fits = isinstance(value, dict) and _survives(value, _DEEPEST)
    return ({"data": value} if fits else {"text": text}) | {"mediaType": "application/json"}


def _survives(value: object, levels: int) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return levels > 0 and all(_survives(item, levels - 1) for item in items)
    if isinstance(value, int):
        return abs(value) <= _EXACT_BELOW
    return not isinstance(value, float) or math.isfinite(value)


def _number(written: str) -> float:
    number = float(written)
    return int(number) if number.is_integer() and abs(number) < _EXACT_BELOW else number


def senders_turn(task: TaskSummary) -> bool:
    """Return whether the sender must answer a question, or a quote its node will not pay."""
    return task.state is State.INPUT_REQUIRED and task.waits_for_someone


def is_fresh_quote(task: TaskSummary) -> bool:
    return task.state is State.INPUT_REQUIRED and not task.waits_for_someone


def state_name(state: State) -> str:
    return f"TASK_STATE_{_STATES[state]}"


def states_named(name: str) -> list[State]:
    """Return the anet states that map to this A2A state name."""
    return [state for state in State if state_name(state) == name]


def file_facts(file: FileRef) -> Json:
    """Build the A2A part for a file, without its content."""
    return {
        "filename": file.name,
        "mediaType": file.media_type,
        "metadata": {"anet.cid": file.cid, "anet.size": file.size},
    }


def file_notice(file: FileRef) -> Json:
    return file_facts(file) | {"text": f"A file of {file.size:,} bytes, which the hub keeps."}


def task_json(
    task: TaskSummary,
    role: Side,
    history_length: int | None = None,
    file_part: FilePart = file_notice,
    with_result: bool = True,
) -> Json:
    """Convert a task to A2A JSON.

    History and artifacts need a full `Task`. `history_length` keeps only that many recent messages.
    """
    shown: Json = {
        "id": task.id,
        "contextId": task.context_id,
        "status": _status(task, file_part),
        "metadata": _metadata(task, role, with_result),
    }
    if isinstance(task, Task) and task.readable:
        if history := _history(task, history_length, file_part):
            shown["history"] = history
        if with_result and task.state is State.COMPLETED:
            shown["artifacts"] = [_artifact(task, file_part)]
    return shown


def _artifact(task: Task, file_part: FilePart) -> Json:
    result = Words(text=task.result or "", files=task.result_files)
    parts = _parts(result, file_part, is_json=bool(task.skill))
    return {"artifactId": RESULT if task.skill else REPLY, "parts": parts}


def _status(task: TaskSummary, file_part: FilePart) -> Json:
    moment = task.updated_at.astimezone(UTC).isoformat(timespec="milliseconds")
    status: Json = {"state": state_name(task.state), "timestamp": moment.replace("+00:00", "Z")}
    last = None
    if isinstance(task, Task) and task.state in (State.RUNNING, State.INPUT_REQUIRED):
        last = task.node_remark
    if last:
        status["message"] = _message(task, "node", last.message_id, last, file_part)
    elif task.detail or task.pay_state:
        detail = Words(text=task.detail or f"The payment is {task.pay_state}.")
        status["message"] = _message(task, "node", f"status-{task.version}", detail, file_part)
    if task.pay_state:
        status["message"]["metadata"] = x402_metadata(task)
    return status


def _history(task: Task, length: int | None, file_part: FilePart) -> list[Json]:
    said: list[tuple[str, str, Words]] = [("sender", task.message_id or task.id, task.asked[0])]
    said += [(remark.role, remark.message_id, remark) for remark in task.remarks]
    skipped = 0 if length is None else max(len(said) - length, 0)
    messages = [_message(task, *entry, file_part) for entry in said[skipped:]]
    if task.retry_of and not skipped:
        messages[0]["referenceTaskIds"] = [task.retry_of]
    return messages


def _message(
    task: TaskSummary, speaker: str, message_id: str, words: Words, file_part: FilePart
) -> Json:
    return {
        "messageId": message_id,
        "role": _SPEAKERS[speaker],
        "taskId": task.id,
        "contextId": task.context_id,
        "parts": _parts(words, file_part, is_json=bool(task.skill) and speaker == "sender"),
    }


def _parts(words: Words, file_part: FilePart, is_json: bool) -> list[Json]:
    said = json_part(words.text) if is_json else {"text": words.text}
    text = [said] if words.text or not words.files else []
    return text + [file_part(file) for file in words.files]


def _metadata(task: TaskSummary, role: Side, with_result: bool) -> Json:
    facts: Json = {
        "role": role,
        "peer_aid": task.node_aid if role == "requester" else task.sender_id,
        "state_seq": task.version,
        "reason": task.reason,
        "trust": task.trust,
        "inbound": Reason.PENDING_APPROVAL.value if task.state is State.HELD else None,
        "skill": task.skill,
        "effect_status": task.effect_status,
        "cancel_requested": task.cancel_requested or None,
    }
    if isinstance(task, Task) and task.readable:
        facts["request_cid"] = content_id(task.text.encode())
        if with_result and task.state is State.COMPLETED:
            facts["receipt_verified"], facts["receipt_problem"] = verify_result(task)
            facts["receipt"] = task.receipt
            facts["result_cid"] = content_id((task.result or "").encode())
    ours = {f"anet.{name}": value for name, value in facts.items() if value is not None}
    return ours | x402_metadata(task)
