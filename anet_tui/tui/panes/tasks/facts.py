"""The facts shown beside a task's text: proof, cost, files and its place in a tree."""

from collections.abc import Iterable, Iterator, Sequence

from rich.filesize import decimal

from anet_tui.client.task_tree import Branch
from anet_tui.formatting.safe_text import escape_invisible, safe_line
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
from anet_tui.formatting.values import short_id, spent
from anet_tui.tui.widgets.blocks import Block, Styled, fact, note
from anet_tui.tui.widgets.labels import PRIVATE, branch_time, task_label
from anet_tui.tui.widgets.spans import Span, dotted, muted
from hub.protocol.identity.receipts import Verification, verify_sender
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task

_MARKS = {
    "OK": ("✓", "$success"),
    "UNVERIFIED": ("?", "$warning"),
    "FAILED": ("✗", "$error"),
    "UNAVAILABLE": ("○", ""),
    "PAYMENT_REQUIRED": ("?", "$warning"),
    "quoted": ("?", "$warning"),
    "held": ("◔", "$accent"),
    "released": ("✓", "$success"),
    "returned": ("■", ""),
    "expired": ("◌", ""),
    "rejected": ("⊘", ""),
    "unknown": ("?", ""),
    "unverified": ("?", "$warning"),
    "mismatch": ("✗", "bold $error"),
}


def _marked(said: Fact) -> tuple[Span, Span]:
    mark, tone = _MARKS.get(said.value, ("", ""))
    meaning = f": {said.meaning}"
    rest = Span(meaning, "$error") if said.value == "mismatch" else muted(meaning)
    return Span(f"{mark} {said.value}".lstrip(), tone), rest


def skill_and_payment(task: Task) -> Iterator[Block]:
    if task.skill:
        yield fact("Skill", Span(safe_line(task.skill)))
    if task.pay_state:
        label, meaning = _marked(PAYMENTS[task.pay_state])
        yield fact("Payment", *dotted(Span(price_of(task)), label), meaning)
    if task.cancel_requested and not task.state.ended:
        yield note(RUNS_ON, "$warning")


def outcome_facts(task: Task, receipt: Verification) -> Iterator[Block]:
    """Yield the task's completion, effect and receipt. None of them implies another."""
    if task.state is State.COMPLETED:
        yield fact("Completed", Span("yes", "$success"))
    else:
        yield fact("Completed", Span(f"no, {task.state}" if task.state.ended else "not yet"))
    yield fact("Effect", *_effect(task))
    yield receipt_fact(task, receipt)


def _effect(task: Task) -> tuple[Span, ...]:
    if not task.skill:
        return Span("not checked"), muted(": anet checks no effect of a text task")
    return _marked(EFFECTS[task.effect_status]) if task.effect_status else (Span("not known yet"),)


def receipt_fact(task: Task, receipt: Verification) -> Block:
    return fact("Receipt", *_receipt(task, receipt))


def _receipt(task: Task, receipt: Verification) -> tuple[Span, ...]:
    if task.state is not State.COMPLETED:
        return Span("none"), muted(": only a completed task has one")
    if not task.readable:
        return (PRIVATE,)
    if receipt.status == "verified":
        proof = f" here: {safe_line(task.node)} signed this request and result"
        return Span("✓ verified", "$success"), muted(proof)
    return _marked(receipt_doubt(task, receipt))


def sender_check(task: Task) -> tuple[Span, ...]:
    check = verify_sender(task)
    if check.status == "verified":
        return Span("✓ signed", "$success"), muted(", and checked here")
    return _marked(sender_doubt(check))


def cost_and_origin(task: Task) -> Iterator[Block]:
    if figures := usage_figures(task):
        yield fact("Used", *dotted(*map(Span, figures)))
    if task.retry_of:
        yield fact("Retry of", Span(short_id(task.retry_of)), muted(", which stays as it ended"))


def tree_lines(task: Task, tree: Sequence[Branch]) -> Iterator[Block]:
    if any(not branch.prefix and branch.task.parent_id for branch in tree):
        yield note("It is part of a task that cannot be seen from this network.")
    for branch in tree:
        member, figures = branch.task, filter(None, (branch_time(branch), spent(branch.usage)))
        here = member.id == task.id
        spans = dotted(
            Span(safe_line(member.node), "bold" if here else ""),
            task_label(member),
            *map(muted, figures),
            Span(safe_line(member.title)) if member.readable else PRIVATE,
        )
        yield Styled(spans, muted(("› " if here else "  ") + branch.prefix), one_line=True)


def file_lines(files: Iterable[FileRef], name: str = "File") -> Iterator[Block]:
    for file in files:
        label = Span(" ".join(escape_invisible(file.name).split()))
        yield fact(
            name, *dotted(label, muted(decimal(file.size)), muted(safe_line(file.media_type)))
        )
