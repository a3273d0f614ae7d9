"""A turn as its viewers see it: paragraphs of text, and a step for each tool call."""

from typing import Literal, Self

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import Step
from node.runtimes.base import SETUP_STEP, Turn
from node.runtimes.support.redact import redact, shorten, well_formed

Ending = Literal["done", "failed", "denied"]


class Transcript:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._open_steps: dict[str, Step] = {}
        self._ended_steps: set[str] = set()
        self._has_written = False
        self._in_paragraph = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for call_id in list(self._open_steps):
            self.end_step(call_id, "failed", "The run ended before this finished.")

    def write(self, text: str) -> None:
        if text:
            separator = "\n\n" if self._has_written and not self._in_paragraph else ""
            self._turn.output.write(separator + well_formed(text))
            self._has_written = self._in_paragraph = True

    def end_paragraph(self) -> None:
        self._in_paragraph = False

    def step(self, call_id: str, title: str) -> None:
        """Begin a step, or give one that is running a better title."""
        step = Step(id=well_formed(call_id)[-200:] or "?", title=self._fit(title), status="running")
        if call_id not in self._ended_steps and step != self._open_steps.get(call_id):
            self._open_steps[call_id] = step
            self._turn.output.step(step)

    def end_step(self, call_id: str, status: Ending, detail: str) -> None:
        """End a step. Only the first status counts, as agents report a denial as a failure."""
        if step := self._open_steps.pop(call_id, None):
            self._ended_steps.add(call_id)
            ending = {"status": status, "detail": self._fit(detail)}
            self._turn.output.step(step.model_copy(update=ending))

    def _fit(self, text: str) -> str:
        return shorten(well_formed(redact(text, self._turn.env)), limits.STEP_CHARACTERS)


def final_answer(agent: str, text: str) -> str:
    if not text.strip():
        raise AnetError(
            Reason.BACKEND_FAILED,
            f"{agent} ended its turn with an empty answer; "
            "look at the task's steps for what it did, then retry or follow up.",
        )
    return well_formed(text)


async def give_up_on_conversation(agent: str, cause: str, turn: Turn) -> None:
    """Handle a lost agent session: fail this turn if it had earlier answers, else start anew."""
    if await turn.conversation.history():
        await turn.conversation.save_agent_id(None)
        raise AnetError(
            Reason.BACKEND_FAILED,
            f"{agent} no longer has this conversation ({cause}); "
            "retry the task to go on without the earlier turns.",
        )
    title = f"Started afresh: {agent} kept nothing of the unfinished earlier turn"
    turn.output.step(Step(id=f"{SETUP_STEP}fresh-start", title=title, status="done"))
