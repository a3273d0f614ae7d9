"""How each thing that waits for the owner is put to them."""

from dataclasses import dataclass, field

from channels.chats import Entry
from channels.following import question_of
from channels.wording import fenced, literal, short_id
from hub.protocol.approvals import Approval
from hub.protocol.tasks import Task, TaskSummary
from node.exposure import exposed

LONGEST_REQUEST = 10_000
"""Nobody reads more on a phone, and an approval may cover only what was shown."""


@dataclass(frozen=True)
class Prompt:
    summary: str
    """What stays in the chat once it is settled."""
    entry: Entry
    choices: dict[str, str] = field(default_factory=dict)


def for_permission(asked: Approval) -> Prompt:
    heading = exposed(f"{asked.node} asks to use {asked.tool}")
    shown = [exposed(text) for text in ("\n".join(asked.subjects), asked.detail) if text]
    choices = {"once": "Allow", "conversation": "Allow in this conversation", "deny": "Deny"}
    if sum(map(len, shown)) > LONGEST_REQUEST:
        blocks = ["It is too long to show here; allow it at the terminal."]
        choices = {"deny": "Deny"}
    else:
        blocks = list(map(fenced, shown))
    where = f" In {asked.workdir}." if asked.workdir else ""
    origin = exposed(f"For {asked.sender}: {asked.task_title}.{where}")
    text = "\n\n".join([f"**{literal(heading)}**", *blocks, literal(origin)])
    entry = Entry(text, markdown=True, task_id=asked.task_id)
    return Prompt(f"{heading}: {exposed(asked.title)}", entry, choices)


def for_question(task: Task) -> Prompt:
    question = question_of(task)
    text = f"{task.node} asks, about “{task.title}”:\n\n{question}\n\nReply to this to answer."
    return Prompt(
        f"{task.node} asked: {question[:1_000]}{'…' * (len(question) > 1_000)}",
        Entry(text, "agent", task.node, task_id=task.id, node_id=task.node_id),
        {"yes": "Yes", "no": "No", "cancel": "Cancel the task"},
    )


def for_held(task: TaskSummary) -> Prompt:
    return _for_the_terminal(task, f"{task.sender} has a task for {task.node}: {task.title}")


def for_price(task: TaskSummary) -> Prompt:
    return _for_the_terminal(task, f"{task.node} asks {task.price} credits for {task.skill}")


def _for_the_terminal(task: TaskSummary, summary: str) -> Prompt:
    text = f"{summary}\n\nDecide at the terminal (task {short_id(task.id)})."
    return Prompt(summary, Entry(text, task_id=task.id))
