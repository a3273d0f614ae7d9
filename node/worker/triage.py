"""Decide whether a failure is the task's or the node's, to protect the rest of the queue."""

import time
from collections.abc import Collection

from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.work import Assignment, Outcome
from hub.support.open_files import ran_out
from node.config.definition import require_place
from node.config.models import NodeConfig
from node.pause.auto_pause import AutoPause
from node.pause.holds import Holds
from node.runtimes.base import SETUP_STEP
from node.runtimes.catalog import runtime_info
from node.worker.context import RunContext
from node.worker.failures import failure_in_place_of
from node.worker.run import Run

_ALIKE_TO_STOP = 3
_IN_MID_RUN = "the node's fault, in mid-run"
"""These failures are alike whatever their words, which may hold a request's id."""
_SAY_NOTHING_OF_THE_NODE = {
    *(Reason.CANCELED, Reason.INTERRUPTED, Reason.PAUSED, Reason.TIMEOUT, Reason.CAP_REACHED),
    *(Reason.INVALID_OUTPUT, Reason.RESULT_TOO_LARGE, Reason.TOO_LARGE, Reason.UNVERIFIED),
}


class Triage:
    def __init__(self, holds: Holds, node: RunContext) -> None:
        self.missing: AnetError | None = None
        """The working directory or the program, while it is gone."""
        self._holds = holds
        self._link = node.link
        self._aid = node.notary.signer.aid
        self._log = node.log
        self._refused: dict[str, set[AutoPause]] = {}
        self._last_failure = ""
        self._last_failed_at = 0.0
        self._failed_alike: set[str] = set()
        self._stopped: AnetError | None = None

    @property
    def problem(self) -> AnetError | None:
        """Why the node cannot work. Its queue is kept meanwhile."""
        fault = self._holds.fault.cause if self._holds.fault.wait.pending else None
        if self.missing or self._stopped or not fault:
            return self.missing or self._stopped
        kept = "Its queue is kept, and is tried again; `anet node start` tries now."
        return AnetError(fault.reason, f"{fault.message} {kept}")

    @property
    def takes_only_skills(self) -> bool:
        return bool(self._stopped) or any(s.stops_all for s in self._holds.auto_pauses)

    @property
    def refused_count(self) -> int:
        """The number of refused tasks at the head of the queue that may have to be skipped."""
        return len(self._refused)

    def in_order(self, assignments: list[Assignment]) -> list[Assignment]:
        """Return the tasks that may start now, with previously refused ones last."""
        return sorted(
            (
                a
                for a in assignments
                if self._holds.lets_start(a) and (a.skill or not self._stopped)
            ),
            key=lambda a: max(s.place_of(a.attempt.task_id) for s in self._holds.auto_pauses),
        )

    def look(self, config: NodeConfig) -> None:
        """Check that the working directory and the program are still there."""
        missing = None
        if not runtime_info(config.runtime).only_answers:
            try:
                require_place(config)
            except AnetError as error:
                missing = AnetError(error.reason, f"{error.message} The node keeps its queue.")
        before, self.missing = self.missing, missing
        if str(before) != str(missing):
            self._log.warning("%s", missing or "It can work again")
            self._holds.changed()

    def start_afresh(self) -> None:
        self.missing = self._stopped = None
        self._failed_alike.clear()
        self._holds.fault.try_again()

    async def forget_withdrawn(self, running: Collection[str]) -> None:
        """Forget refused tasks that have left the queue. Stop at the first that has not."""
        for task_id in [task_id for task_id in self._refused if task_id not in running]:
            with ignoring(Reason.TASK_NOT_FOUND):
                task = await self._link.task(task_id)
                if task.state in (State.QUEUED, State.RUNNING) and task.node_aid == self._aid:
                    return
            self._forget(task_id)

    def forget_all(self) -> None:
        for task_id in list(self._refused):
            self._forget(task_id)

    async def judge(self, run: Run, outcome: Outcome, others_run: bool) -> Outcome:
        """Return the outcome to report. A run refused by a limit or node fault is requeued."""
        task_id, error, holds = outcome.attempt.task_id, run.error, self._holds
        if run.work.skill:
            return outcome
        if error is None:
            self._failed_alike.clear()
            for each in holds.auto_pauses:
                each.answered(run.began)
            self._forget(task_id)
            return outcome
        acted = any(not step.id.startswith(SETUP_STEP) for step in outcome.steps)
        at_once = not (outcome.partial_output or acted)
        at_fault = error.facts.get("at_fault")
        auto_pause = {Reason.USAGE_LIMIT: holds.limit, Reason.LOGIN_EXPIRED: holds.login}.get(
            error.reason
        )
        # With no other task to protect, its sender is better served by the error than by a wait,
        # unless that ends by itself.
        worth_a_wait = others_run or ran_out(error)
        if at_fault == "node" and at_once and (worth_a_wait or await self._others_wait()):
            auto_pause = holds.fault
            outcome = outcome.model_copy(update={"reason": Reason.NODE_ERROR})
        if auto_pause is None:
            if error.reason is not Reason.PAUSED:
                self._forget(task_id)
            if at_once and not at_fault and error.reason not in _SAY_NOTHING_OF_THE_NODE:
                await self._count_failure(task_id, error, error.message)
            elif at_fault == "node" and not at_once and run.began > self._last_failed_at:
                # One outage cuts all the runs that are under way, so those count as one.
                await self._count_failure(task_id, error, _IN_MID_RUN)
            return outcome
        if at_once:
            await run.forget_the_request()
        self._refused.setdefault(task_id, set()).add(auto_pause)
        if not auto_pause.refused(task_id, error, at_once):
            return outcome
        self._forget(task_id)
        blame = "Other tasks were answered meanwhile, so change this request before you retry."
        cause = AnetError(Reason.BACKEND_FAILED, f"{error.message} {blame}")
        return failure_in_place_of(outcome, cause)

    async def _count_failure(self, task_id: str, error: AnetError, kind: str) -> None:
        """Stop the node after repeated failures of one kind. Such runs are unsafe to retry."""
        if kind != self._last_failure:
            self._last_failure, self._failed_alike = kind, set()
        self._last_failed_at = time.monotonic()
        self._failed_alike.add(task_id)
        if len(self._failed_alike) >= _ALIKE_TO_STOP and await self._others_wait():
            self._stopped = AnetError(
                error.reason,
                f"{len(self._failed_alike)} tasks in a row failed alike, so the node has stopped "
                f"and keeps its queue; `anet node start` goes on. {error.message}",
            )
            self._log.warning("%s", self._stopped)
            self._holds.changed()

    async def _others_wait(self) -> bool:
        try:
            return (await self._link.node(self._aid)).queued > 0
        except AnetError:
            return True

    def _forget(self, task_id: str) -> None:
        for auto_pause in self._refused.pop(task_id, ()):
            auto_pause.forget(task_id)
