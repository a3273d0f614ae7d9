"""The facts shown beside a task's text: proof, cost, files and its place in a tree."""

from collections.abc import Iterable, Iterator, Sequence

from rich.filesize import decimal

from anet_tui.client.task_tree import Branch
from anet_tui.formatting.safe_text import exposed, safe_line
from anet_tui.formatting.values import counted, dollars, short_id, spent
from anet_tui.tui.widgets.blocks import Block, Styled, fact, note
from anet_tui.tui.widgets.labels import PRIVATE, branch_time, task_label
from anet_tui.tui.widgets.spans import Span, dotted, muted
from hub.protocol.identity.receipts import Verification, verify_sender
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task

_EFFECTS = {
    "OK": (Span("✓ OK", "$success"), "the skill reported success"),
    "UNVERIFIED": (
        Span("? UNVERIFIED", "$warning"),
        "it may have taken effect; check before a retry",
    ),
    "FAILED": (Span("✗ FAILED", "$error"), "the skill ran, and failed"),
    "UNAVAILABLE": (Span("○ UNAVAILABLE"), "the skill did not run"),
    "PAYMENT_REQUIRED": (Span("? PAYMENT_REQUIRED", "$warning"), "it runs once it is paid for"),
}
_PAYMENTS = {
    "required": (Span("? quoted", "$warning"), "nothing is paid yet"),
    "held": (Span("◔ held", "$accent"), "the hub holds it until the task ends"),
    "released": (Span("✓ released", "$success"), "the seller has it"),
    "returned": (Span("■ returned"), "the buyer has it back"),
    "expired": (Span("◌ expired"), "nothing was paid"),
    "rejected": (Span("⊘ rejected"), "nothing was paid"),
}


def skill_and_payment(task: Task) -> Iterator[Block]:
    if task.skill:
        yield fact("Skill", Span(safe_line(task.skill)))
    if task.pay_state:
        label, meaning = _PAYMENTS[task.pay_state]
        price = Span(counted(task.price or 0, "credit"))
        yield fact("Payment", *dotted(price, label), muted(f": {meaning}"))
    if task.cancel_requested and not task.state.ended:
        yield note(
            "Its buyer asked to cancel it, but paid work that has begun runs on.", "$warning"
        )


def three_facts(task: Task, receipt: Verification) -> Iterator[Block]:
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
    if task.effect_status is None:
        return (Span("not known yet"),)
    label, meaning = _EFFECTS[task.effect_status]
    return label, muted(f": {meaning}")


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
    if receipt.status == "unknown":
        why = "the result came without one" if task.node_aid else "an outside worker signs nothing"
        return Span("? unknown"), muted(f": {why}")
    return _doubt(receipt)


def sender_check(task: Task) -> tuple[Span, ...]:
    check = verify_sender(task)
    if check.status == "verified":
        return Span("✓ signed", "$success"), muted(", and checked here")
    if check.status == "unknown":
        return Span("the hub's word"), muted(": the request is not signed")
    return _doubt(check)


def _doubt(check: Verification) -> tuple[Span, ...]:
    if check.status == "mismatch":
        return Span("✗ mismatch", "bold $error"), Span(f": {check.problem}", "$error")
    return Span("? unverified", "$warning"), muted(f": {check.problem}")


def cost_and_origin(task: Task) -> Iterator[Block]:
    if task.usage.tokens or task.cost is not None:
        used = Span(f"{task.input_tokens:,} tokens in, {task.output_tokens:,} out")
        yield fact(
            "Used",
            *dotted(
                used if task.usage.tokens else None,
                None if task.cost is None else Span(dollars(task.cost)),
            ),
        )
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
        label = Span(" ".join(exposed(file.name).split()))
        yield fact(
            name, *dotted(label, muted(decimal(file.size)), muted(safe_line(file.media_type)))
        )
