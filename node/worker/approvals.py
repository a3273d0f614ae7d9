"""Track a run's permission requests until the owner answers them."""

import asyncio
import uuid
from collections.abc import Callable

from hub.protocol.approvals import Question, ToolUse, Verdict
from hub.protocol.tasks.work import Attempt


class RunApprovals:
    """A run's open permission requests. Each round, the worker sends those the hub lacks."""

    def __init__(self, attempt: Attempt, wake_worker: Callable[[], None]) -> None:
        self._attempt = attempt
        self._wake_worker = wake_worker
        self._open: dict[str, tuple[ToolUse, asyncio.Future[Verdict]]] = {}

    @property
    def waiting(self) -> bool:
        return any(not answer.done() for _, answer in self._open.values())

    async def ask(self, use: ToolUse) -> Verdict:
        answer: asyncio.Future[Verdict] = asyncio.Future()
        self._open[str(uuid.uuid4())] = use, answer
        self._wake_worker()
        try:
            return await answer
        finally:
            if answer.cancelled():
                self._wake_worker()

    def open(self) -> list[Question]:
        return [
            Question(id=question_id, attempt=self._attempt, use=use, withdrawn=answer.cancelled())
            for question_id, (use, answer) in self._open.items()
        ]

    def settle(self, question: Question, verdict: Verdict) -> None:
        _, answer = self._open.pop(question.id)
        if not answer.done():
            answer.set_result(verdict)
