"""A task as a document: in full for the Tasks pane, and as one turn for Chat."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from anet_tui.client.task_tree import Branch
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import duration, sender_of, short_id, spent
from anet_tui.tui.input.actions import keyed
from anet_tui.tui.input.advice import detail_text
from anet_tui.tui.panes.tasks.facts import (
    cost_and_origin,
    file_lines,
    outcome_facts,
    skill_and_payment,
    tree_lines,
)
from anet_tui.tui.state.approvals import QueueKind
from anet_tui.tui.state.network import NetworkState
from anet_tui.tui.state.task_watch import ShownOutput, TaskWatch
from anet_tui.tui.widgets.blocks import GAP, Block, Exact, Fold, Heading, Plain, Prose, Styled, note
from anet_tui.tui.widgets.labels import (
    UNREACHABLE,
    local_time,
    pause_sentence,
    run_time,
    state_label,
    task_label,
)
from anet_tui.tui.widgets.spans import Span, dotted, muted
from hub.protocol.nodes.models import NodeStatus
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Priority, Step, Task

WITHHELD = "Private: only the sender, the node's owner and admins may read this."

_TO_WAITING = "{room.show_waiting:w}"
_EXCERPT_LINES = 8
_EXCERPT_CHARACTERS = 800
_STEP_LEADS = {
    "running": Span("… running ", "$accent"),
    "done": Span("✓ done    ", "$success"),
    "failed": Span("✗ failed  ", "$error"),
    "denied": Span("⊘ denied  ", "bold $warning"),
}
_AWAITED = {
    QueueKind.PERMISSION: "permission",
    QueueKind.HELD: "approval",
    QueueKind.QUESTION: "answer",
    QueueKind.BY_HAND: "answer by hand",
    QueueKind.QUOTE: "payment",
}

Section = tuple[str, list[Block]]


def task_document(
    network: NetworkState, watch: TaskWatch, tree: Sequence[Branch], *, roomy: bool, expanded: bool
) -> Iterator[Block]:
    """Yield a task's full detail. While it runs, the output is last so the view can follow it."""
    task = watch.task
    assert task
    yield Styled(
        dotted(
            task_label(task),
            Span(f"ran {run_time(task)}") if task.ended_at and task.started_at else None,
            Span(f"attempt {task.attempt}") if task.attempt > 1 else None,
            Span(f"{task.priority} priority") if task.priority is not Priority.NORMAL else None,
            muted(task.reason) if task.reason and task.reason != task.state else None,
            muted(f"sent {local_time(task.created_at)}"),
        )
    )
    yield from _explanation(network, task)
    yield from skill_and_payment(task)
    if roomy or task.state.ended:
        yield from outcome_facts(task, watch.receipt)
    yield from cost_and_origin(task)
    sections: list[Section] = []
    if roomy:  # Otherwise the list above shows the tree.
        if len(tree) > 1 or task.parent_id:
            sections.append(("Tree", list(tree_lines(task, tree))))
        sections.append(("Timeline", list(_timeline(task))))
    if roomy and task.readable:
        sections.append(
            ("Request", list(_request(task.text, expanded, "{tasks.toggle_request:e}")))
        )
    if task.remarks:
        sections.append(("Remarks", list(_remarks(task))))
    files, output = [*_files(task)], [*_output(network, task, watch.live, expanded)]
    sections += [*output, *files, *_changes(task)] if task.state.ended else [*files, *output]
    for title, blocks in sections:
        yield from (*([GAP] if roomy else []), Heading(title), *blocks)
    if not task.readable:
        yield note(WITHHELD)


def chat_turn(
    network: NetworkState, task: Task, live: ShownOutput, expanded: bool
) -> Iterator[Block]:
    mine = network.me is not None and task.sender_id == network.me.user_id
    sender = Span("you" if mine else safe_line(sender_of(task)), "bold")
    yield Styled(dotted(sender, muted(local_time(task.created_at))), Span("› ", "bold"))
    yield from (
        _request(task.text, expanded, "{chat.toggle_requests:ctrl+r}")
        if task.readable
        else [note(WITHHELD)]
    )
    yield GAP
    yield from answer_document(network, task, live, expanded, "{room.show_waiting:ctrl+l}")
    yield GAP


def result_of(task: Task) -> str:
    return task.result or task.late_result or task.partial_output or ""


def answer_document(
    network: NetworkState,
    task: Task,
    live: ShownOutput,
    expanded: bool = False,
    key: str = _TO_WAITING,
) -> Iterator[Block]:
    """Yield the node's side of a task. `key` is the key that opens what the task waits for."""
    if task.remarks:
        yield from (*_remarks(task), GAP)
    outcome = muted(run_time(task)) if task.state is State.COMPLETED else task_label(task)
    node = Span(safe_line(task.node), "bold $accent")
    facts = (span for span in (outcome, muted(spent(task.usage))) if span.text)
    yield Styled(dotted(node, *facts), Span("◆ ", "$accent"))
    for title, blocks in _output(network, task, live, expanded):
        if title == "Late result":
            yield note("This answer came after the turn had ended:")
        yield from blocks
        if title == "Steps" and (task.result or task.partial_output):
            yield GAP
    for _, blocks in _files(task):
        yield from blocks
    yield from _explanation(network, task, key)


def _explanation(network: NetworkState, task: Task, key: str = _TO_WAITING) -> Iterator[Block]:
    node = network.nodes.get(task.node_id)
    name = safe_line(task.node)
    if not task.state.ended and (item := network.waiting.about([task.id])):
        who = "It" if item.task_id == task.id else f"Its branch on {safe_line(item.node)}"
        yield note(
            f"{who} waits for your {_AWAITED[item.kind]}: {keyed(key)} opens it.", "bold $warning"
        )
    elif node and (task.state is State.HELD or task.approvals_waiting) and not task.state.ended:
        awaited = "approval" if task.state is State.HELD else "permission"
        yield note(safe_line(f"It waits for {node.owner}'s {awaited}."), "$warning")
    elif task.detail:
        yield note(detail_text(task), state_label(task.state).tone)
    if network.unreachable(task):
        sentence = f": {name} is offline, and the task stays open until it returns."
        yield Styled((UNREACHABLE, Span(sentence, "$warning")))
    elif pause := network.pause_of(task):
        yield note(f"Waits for {name}, which is paused: {pause_sentence(pause)}", "$warning")
    elif node and node.status is NodeStatus.PAUSED and task.state is State.RUNNING:
        yield note(f"It is frozen where it was, until {name} is resumed.", "$warning")
    elif task.held_up_by(node) is NodeStatus.STOPPED:
        yield note(f"Waits for {name}, which is stopped; its owner starts it in Nodes.", "$warning")
    elif node and task.held_up_by(node) is NodeStatus.ERROR:
        yield note(f"Waits for {name}, which cannot work: {node.detail}", "$warning")


def _timeline(task: Task) -> Iterator[Block]:
    previous = None
    for attempt, moves in groupby(task.timeline, lambda move: move.attempt):
        if task.attempt > 1:
            yield note(f"attempt {attempt}")
        for move in moves:
            word, tone = state_label(move.state)
            wait = f"+{duration((move.at - previous).total_seconds())}" if previous else ""
            previous = move.at
            spans = [Span(f"{word:<12} ", tone), muted(f"{wait:<8} {safe_line(move.actor)}")]
            if move.detail and move.detail != task.detail:
                spans.append(Span(f"  {move.detail}"))
            yield Styled(tuple(spans), muted(f"{local_time(move.at)}  "))


def _request(text: str, expanded: bool, key: str) -> Iterator[Block]:
    excerpt = "\n".join(text[:_EXCERPT_CHARACTERS].split("\n")[:_EXCERPT_LINES])
    if expanded or excerpt.rstrip() == text.rstrip():
        yield Plain(text)
    else:
        yield Plain(excerpt)
        yield note(f"… {len(text) - len(excerpt):,} more characters; {keyed(key)} shows them")


def _remarks(task: Task) -> Iterator[Block]:
    for remark in task.remarks:
        who, mark = (sender_of(task), "› ") if remark.role == "sender" else (task.node, "◆ ")
        speaker = dotted(Span(safe_line(who), "bold"), muted(local_time(remark.at)))
        yield Styled(speaker, Span(mark, "bold"))
        yield Plain(remark.text)


def _files(task: Task) -> Iterator[Section]:
    if task.all_files:
        sent = [file for words in task.asked for file in words.files]
        returned = [file for file in task.all_files if file not in sent]
        pull = note(f"`anet pull {short_id(task.id)}` saves them.")
        yield "Files", [*file_lines(sent, "Sent"), *file_lines(returned, "Returned"), pull]


def _changes(task: Task) -> Iterator[Section]:
    if diff := task.diff:
        too_long = note("The patch is over 1 MiB; the branch has it.")
        patch = too_long if diff.patch is None else Exact(diff.patch, "diff")
        yield "Changes", [note(safe_line(f"{diff.summary}, on {diff.branch}"), ""), patch]


def _output(
    network: NetworkState, task: Task, live: ShownOutput, expanded: bool
) -> Iterator[Section]:
    if not task.readable:
        return
    written = Prose if network.writes_markdown(task.node_id) else Plain
    step = partial(_step, task.id, expanded)
    stored = task.result is not None or task.partial_output or task.late_result or task.steps
    if not stored:
        # A canceled task gets its partial output a moment later; until then, keep what was seen.
        parts = [step(part) if isinstance(part, Step) else written(part) for part in live.parts()]
        if task.state is State.RUNNING:
            node = network.nodes.get(task.node_id)
            silent = "An outside worker shows only its result." if node and not node.aid else None
            yield "Live output", parts or [note(silent or "No output yet.")]
        elif parts:
            yield "Partial output", parts
        return
    if task.steps:
        yield "Steps", [*map(step, task.steps)]
    if task.partial_output:
        yield "Partial output", [written(task.partial_output)]
    if task.result is not None:
        yield "Result", [written(task.result) if task.result.strip() else note("It is empty.")]
    if task.late_result:
        yield "Late result", [written(task.late_result)]


def _step(task_id: str, expanded: bool, step: Step) -> Block:
    is_open = expanded or step.status in ("denied", "failed")
    return Fold((task_id, step.id), _STEP_LEADS[step.status], step.title, step.detail, is_open)
