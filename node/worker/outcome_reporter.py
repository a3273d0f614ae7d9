"""Deliver each run's outcome to the hub, despite crashes and outages.

Anything that the hub rejects is kept in `Unsent`, never discarded.
"""

import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hub.client.outages import is_cut_off
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.receipts import Digest
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.models import SUSPENDING
from hub.protocol.tasks.work import Assignment, Attempt, Outcome
from hub.support.background import together
from node.config.folder import NodeFolder
from node.worker.context import RunContext
from node.worker.failures import KEPT, failure, interrupted, text_of, unexpected
from node.worker.journal import StoredConversation
from node.worker.live_output import LiveOutput, Spool
from node.workspace.attachments import Attachments
from node.workspace.unsent import Unsent

PATIENCE_SECONDS = 120.0
"""For a report that keeps failing although the hub answers everything else."""
_TRIES = 3
_PASSES_BY_ITSELF = (Reason.DISK_FULL, Reason.STORAGE_FAILED, Reason.VERSION_MISMATCH)


@dataclass
class _Delay:
    """Why an outcome has not been delivered yet."""

    error: AnetError
    tries: int = 0
    """Those after which the hub was seen to be well."""
    since: float = field(default_factory=time.monotonic)


class OutcomeReporter:
    def __init__(
        self, folder: NodeFolder, context: RunContext, wake_worker: Callable[[], None]
    ) -> None:
        self.outputs: dict[Attempt, LiveOutput] = {}
        """Each stays open until the hub has its attempt's outcome."""
        self.unreported: dict[Attempt, Outcome] = {}
        self.delayed: dict[Attempt, _Delay] = {}
        self.unsent = Unsent(context.files_root)
        self._unstored: dict[Attempt, Callable[[], Awaitable[None]]] = {}
        self._recovered: set[Attempt] = set()
        self._folder = folder
        self._link = context.link
        self._notary = context.notary
        self._journal = context.journal
        self._files_root = context.files_root
        self._log = context.log
        self._wake_worker = wake_worker

    @property
    def problem(self) -> AnetError | None:
        """Why an outcome has not reached the hub, while that lasts."""
        return next((delay.error for delay in self.delayed.values()), None)

    @property
    def has_to_retry(self) -> bool:
        return bool(self.delayed or self._unstored)

    async def recover(self) -> None:
        """Recover the attempts that the previous daemon left.

        An attempt that left no trace is reported only once the hub says that it runs. Its claim may
        never have arrived, and a late copy of the report would end the next claim.
        """
        unsettled = await self._journal.unsettled()
        for attempt, recorded in unsettled.items():
            outcome = recorded or await self.lost(attempt)
            if recorded or outcome.partial_output or outcome.files:
                self.unreported[attempt] = outcome
                self._recovered.add(attempt)
            else:
                self.settled(attempt)
        # Folders that the journal does not know, as after it was replaced.
        known = {self.unsent.path.name, *(attempt.file_name for attempt in unsettled)}
        for folder in list(self._files_root.glob("*")):
            if folder.name not in known:
                self._clear(Attachments(folder), (), self.unsent.path / folder.name)

    async def lost(self, attempt: Attempt) -> Outcome:
        """Build the outcome of a run that crashed, with its partial output and files."""
        outcome = failure(attempt, interrupted("The daemon ended"))
        try:
            text = Spool(self._folder, attempt).read()
            outcome = outcome.model_copy(update={"partial_output": text or None})
            files, _ = await self._files_of(attempt).produced()
            return outcome.model_copy(update={"files": files})
        except Exception:
            self._log.exception("task %s: its output cannot be read", attempt.task_id[:8])
            return outcome

    async def record(self, work: Assignment, outcome: Outcome, said: StoredConversation) -> None:
        """Sign a result, write the outcome to the journal, and queue it for the hub."""
        self._log.info("task %s: %s", outcome.attempt.task_id[:8], outcome.detail or "completed")
        event = "task.suspended" if outcome.reason in SUSPENDING else "task.ended"
        facts: dict[str, object] = {"task_id": work.attempt.task_id, "peer": work.sender_id}
        if outcome.result is None:
            facts["reason"] = outcome.reason or Reason.INPUT_REQUIRED
        else:
            result = Digest.of(outcome.result, outcome.files)
            receipt, facts = self._notary.receipt(
                work.attempt.task_id, work.sender_id, work.asked, result
            )
            outcome, event = outcome.model_copy(update={"receipt": receipt}), "interaction.receipt"

        async def store() -> None:
            async with self._journal.transaction() as tx:
                await self._journal.record(tx, outcome)
                await said.save_in(tx)
                await self._notary.note_in(tx, event, **facts)

        try:
            await store()
        except Exception as error:  # The hub's disk may be well even if ours is not.
            self._complain(outcome.attempt, "not in the journal", error)
            self._unstored[outcome.attempt] = store
        self.unreported[outcome.attempt] = outcome

    async def set_aside_foreign(self) -> None:
        """Move recovered outcomes to `Unsent` if the hub does not know their tasks.

        The home has then changed hubs, and the new hub must not see the old one's work.
        """
        for attempt in list(self._recovered):
            try:
                await self._link.task(attempt.task_id)
            except AnetError as error:
                if error.reason is not Reason.TASK_NOT_FOUND:
                    raise
                if outcome := self.unreported.get(attempt):
                    self._keep_texts(outcome, "The node's hub no longer has this task.")
                    self.settled(attempt)
            self._recovered.discard(attempt)

    async def report_all(self) -> None:
        """Try once to deliver each outcome. Those that fail are listed in `delayed`."""
        await self.set_aside_foreign()
        await together(*map(self._store_again, list(self._unstored)))
        await together(*map(self._report, list(self.unreported.values())))

    def hub_is_well(self) -> None:
        """Note that the hub is healthy, and shrink any report that still keeps failing."""
        for attempt, delay in list(self.delayed.items()):
            if delay.error.reason not in _PASSES_BY_ITSELF:
                delay.since = delay.since if delay.tries else time.monotonic()
                delay.tries += 1
                if delay.tries >= _TRIES and time.monotonic() - delay.since >= PATIENCE_SECONDS:
                    self._report_less(self.unreported[attempt], delay.error)

    async def _report(self, outcome: Outcome) -> None:
        attempt = outcome.attempt
        try:
            if outcome.files:
                await self._files_of(attempt).deliver(self._link, outcome.files)
            await self._link.finish(outcome)
        except Exception as caught:
            error = unexpected(caught, "reporting the outcome")
            earlier = self.delayed.setdefault(attempt, _Delay(error))
            if earlier.error is error or earlier.error.reason is not error.reason:
                self._complain(attempt, "not taken", caught)
            earlier.error = error
            if is_final(error):
                if outcome.result or outcome.files:
                    self._keep_texts(outcome, error.message)
                self.settled(attempt)
            elif not is_cut_off(error):
                self._report_less(outcome, error)
        else:
            self.settled(attempt, outcome.files)

    async def _store_again(self, attempt: Attempt) -> None:
        """Retry a journal write, even after delivery: the chain and conversation need it."""
        with contextlib.suppress(Exception):  # It was logged the first time.
            await self._unstored[attempt]()
            del self._unstored[attempt]

    def _report_less(self, outcome: Outcome, error: AnetError) -> None:
        """Save a rejected outcome locally, and queue a smaller one that ends the task."""
        attempt, text = outcome.attempt, text_of(outcome)
        self._keep_texts(outcome, error.message)
        reason = Reason.INTERNAL if error.transient else error.reason
        cause = AnetError(reason, f"The hub did not take this run's output. {error.message} {KEPT}")
        answered = outcome.result is not None or outcome.question
        if outcome.files and not answered:
            less = outcome.model_copy(update={"files": []})
        elif answered or outcome.steps or outcome.diff:
            less = failure(attempt, cause, text).model_copy(update={"usage": outcome.usage})
        elif text:
            less = failure(attempt, cause)
        else:
            return  # Nothing smaller can be said, so it stays delayed.
        self.unreported[attempt] = less
        del self.delayed[attempt]
        self._wake_worker()

    def _keep_texts(self, outcome: Outcome, why: str) -> None:
        if text_of(outcome) or outcome.files:
            folder = self.unsent.folder_of(outcome.attempt)
            name = "result.txt" if outcome.result else "output.txt"
            if not (folder / "result.txt").exists():
                self.unsent.keep_texts(folder, {name: text_of(outcome), "why.txt": f"{why}\n"})
                self._log.warning("What the run made is kept in %s", folder)

    def settled(self, attempt: Attempt, taken: Iterable[FileRef] = ()) -> None:
        """Forget an attempt. If it left more files than the hub has `taken`, all are kept."""
        if output := self.outputs.pop(attempt, None):
            output.close()
        self.unreported.pop(attempt, None)
        self.delayed.pop(attempt, None)
        self._journal.forget(attempt)
        Spool(self._folder, attempt).remove()
        self._clear(self._files_of(attempt), taken, self.unsent.folder_of(attempt))

    def _clear(self, files: Attachments, taken: Iterable[FileRef], keep_in: Path) -> None:
        try:
            if files.has_more_than(taken):
                self.unsent.keep_files(keep_in, files.outgoing)
                self._log.warning("The run's files are kept in %s", keep_in)
            files.remove()
        except Exception:  # The next start tries again.
            self._log.exception("%s could not be cleared", files.outgoing.parent)

    def _files_of(self, attempt: Attempt) -> Attachments:
        return Attachments(self._files_root / attempt.file_name)

    def _complain(self, attempt: Attempt, what: str, error: Exception) -> None:
        bug = None if isinstance(error, AnetError) else error
        self._log.warning("task %s: %s: %s", attempt.task_id[:8], what, error, exc_info=bug)


def is_final(error: AnetError) -> bool:
    """Return whether the hub rejected this attempt itself, so that retrying cannot help."""
    return error.reason in (
        Reason.STALE_ATTEMPT,
        Reason.TASK_ENDED,
        Reason.TASK_NOT_FOUND,
        Reason.WRONG_STATE,
    )
