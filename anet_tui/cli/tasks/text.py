"""Formats a task's details, and a skill call's outcome and payment, as text."""

from collections.abc import Iterator, Sequence

from anet_tui.formatting.advice import CONTINUE, filled, task_advice
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.task_facts import (
    EFFECTS,
    PAYMENTS,
    RUNS_ON,
    Fact,
    price_of,
    receipt_doubt,
    sender_doubt,
    usage_figures,
)
from anet_tui.formatting.values import STATE_GLYPHS, duration, local_time, sender_of, short_id
from hub.protocol.errors import Reason
from hub.protocol.identity.receipts import Verification, verify_result, verify_sender
from hub.protocol.nodes.pause import can_continue
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task, TaskSummary


def skill_lines(task: TaskSummary) -> Iterator[str]:
    """Yield lines about a skill call's effect and payment. Yield nothing for a text task."""
    if effect := task.effect_status:
        yield f"Effect: {EFFECTS[effect]}"
    if task.pay_state == "required":
        yield quote(task)
    elif task.pay_state:
        yield f"Payment: {price_of(task)}, {PAYMENTS[task.pay_state]}"
    if task.cancel_requested and not task.state.ended:
        yield RUNS_ON


def quote(task: TaskSummary) -> str:
    until = f", until {local_time(task.quote_expires_at)}" if task.quote_expires_at else ""
    return safe_line(
        f"Quote: {price_of(task)} to {task.node} ({task.node_aid}) for {task.skill}{until}"
    )


def how_to_pay(task: TaskSummary) -> str:
    command = f"anet pay {short_id(task.id)}"
    ways = f"`{command}` pays it, and `{command} --reject` declines"
    if task.waits_for_someone:
        return ways
    return f"the sending node pays it if its limits allow; if not, {ways}"


def describe(task: Task) -> Iterator[str]:
    yield f"Task {task.id}"
    yield safe_line(
        f"{sender_of(task)} > {task.node}, {task.priority} priority, attempt {task.attempt}"
    )
    yield f"{STATE_GLYPHS[task.state]} {task.state}" + (f" ({task.reason})" if task.reason else "")
    if task.state is State.COMPLETED and task.readable:
        check = verify_result(task)
        yield f"Receipt: {_proof(check, task.node_aid, receipt_doubt(task, check))}"
    if task.signature:
        yield f"Request: {sender_proof(task)}"
    yield from skill_lines(task)
    if task.retry_of:
        yield f"A retry of task {short_id(task.retry_of)}."
    if task.node_unreachable:
        yield f"{task.node} is unreachable; the task stays open until it is back."
    if task.node_paused:
        yield f"{task.node} is paused; the task waits until it goes on."
    if task.approvals_waiting:
        yield "Its agent waits for a permission; see `anet approvals ls`."
    if figures := usage_figures(task):
        yield ", ".join(figures)
    if task.parent_id:
        yield f"Part of task {short_id(task.parent_id)}; `anet task tree` shows the whole."
    if task.pay_state == "required":
        yield f"It waits for payment; {how_to_pay(task)}."
    elif task.detail:
        yield f"{task.detail} {task_advice(task)}".rstrip()
    if can_continue(task) and not (task.detail and task.reason == Reason.INTERRUPTED):
        yield filled(CONTINUE, {"id": short_id(task.id)})
    yield f"\nTimeline, from {local_time(task.created_at)}"
    for move in task.timeline:
        since = duration((move.at - task.created_at).total_seconds())
        said = move.detail if move.detail and move.detail != task.detail else ""
        yield f"  {since:>7}  {move.state:<10} {safe_line(f'{move.actor} {said}')}"
    if task.steps:
        yield "\nSteps"
        yield from (f"  {step.status:<7} {safe_line(step.title)}" for step in task.steps)
    if not task.readable:
        yield "\nIts content is for its sender, the node's owner and network admins."
    exchange = [("Text", task.text, task.files)]
    for remark in task.remarks:
        who = safe_line(task.node if remark.role == "node" else task.sender)
        exchange.append((f"From {who}, {local_time(remark.at)}", remark.text, remark.files))
    for heading, text, files in [*exchange, ("Result", task.result or "", task.result_files)]:
        if text or files:
            yield "\n".join(filter(None, [f"\n{heading}", text.rstrip(), *file_lines(files)]))
    sections = {
        "Partial output": task.partial_output,
        "Late result": task.late_result,
        "Changes": task.diff
        and f"{task.diff.summary}, on {task.diff.branch}\n{task.diff.patch or ''}",
    }
    yield from (f"\n{name}\n{text.rstrip()}" for name, text in sections.items() if text)
    if task.partial_files:
        yield "\n".join(["\nFiles of unfinished runs", *file_lines(task.partial_files)])
    if task.all_files:
        yield f"\n`anet pull {short_id(task.id)}` saves its files."


def sender_proof(task: Task) -> str:
    check = verify_sender(task)
    return _proof(check, task.sender_id, sender_doubt(check))


def _proof(check: Verification, signer: str | None, doubt: Fact) -> str:
    if check.status == "verified":
        return f"verified, signed by {signer}"
    return f"MISMATCH: {doubt.meaning}" if check.status == "mismatch" else str(doubt)


def file_lines(files: Sequence[FileRef]) -> list[str]:
    return [safe_line(f"[file] {file.name} ({file.size:,} bytes)") for file in files]
