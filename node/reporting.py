"""Getting the outcome of each run to the hub, through crashes and outages."""

from collections.abc import Callable

from hub.protocol.errors import AnetError, Reason
from hub.protocol.receipts import Digest
from hub.protocol.tasks import SUSPENDING
from hub.protocol.together import together
from hub.protocol.work import Assignment, Attempt, Outcome
from node.attachments import Attachments
from node.endings import failure, interrupted
from node.folder import NodeFolder
from node.journal import StoredConversation
from node.live_output import LiveOutput, Spool
from node.surroundings import Surroundings


class Reporting:
    def __init__(
        self, folder: NodeFolder, surroundings: Surroundings, wake_worker: Callable[[], None]
    ) -> None:
        self.outputs: dict[Attempt, LiveOutput] = {}
        """Each stays open until the hub has its attempt's outcome."""
        self.unreported: dict[Attempt, Outcome] = {}
        self._folder = folder
        self._link = surroundings.link
        self._notary = surroundings.notary
        self._journal = surroundings.journal
        self._files_root = surroundings.files_root
        self._log = surroundings.log
        self._wake_worker = wake_worker

    async def recover(self) -> None:
        """An attempt that left no trace is reported only once the hub says that it runs.

        Its claim may never have arrived, and a late copy of the report would end the next claim.
        """
        for attempt, outcome in (await self._journal.unsettled()).items():
            if outcome or Spool(self._folder, attempt).read():
                self.unreported[attempt] = outcome or self.lost(attempt)
            else:
                self.settled(attempt)

    async def record(self, work: Assignment, outcome: Outcome, said: StoredConversation) -> None:
        """With a receipt, if it has a result."""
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
        try:
            async with self._journal.transaction() as tx:
                await self._journal.record(tx, outcome)
                await said.save_in(tx)
                await self._notary.note_in(tx, event, **facts)
        except AnetError as error:  # The hub's disk may be well even if ours is not.
            self._log.warning("%s", error)
        self.unreported[outcome.attempt] = outcome

    async def report_all(self) -> None:
        await together(*map(self._report, list(self.unreported.values())))

    async def _report(self, outcome: Outcome) -> None:
        try:
            if outcome.files:
                await self._files_of(outcome.attempt).deliver(self._link, outcome.files)
            await self._link.finish(outcome)
        except AnetError as error:
            if not is_final(error):
                if error.transient or error.http_status in (401, 403):
                    raise
                # Left as it is, it would be refused for ever, and hold up all that follows.
                plain = failure(outcome.attempt, error, outcome.result)
                if outcome.reason is not error.reason:
                    self.unreported[outcome.attempt] = plain
                    return self._wake_worker()
            self._log.info("task %s: not taken: %s", outcome.attempt.task_id[:8], error)
        del self.unreported[outcome.attempt]
        return self.settled(outcome.attempt)

    def _files_of(self, attempt: Attempt) -> Attachments:
        return Attachments(self._files_root, attempt)

    def settled(self, attempt: Attempt) -> None:
        if output := self.outputs.pop(attempt, None):
            output.close()
        self._journal.forget(attempt)
        Spool(self._folder, attempt).remove()
        self._files_of(attempt).remove()

    def lost(self, attempt: Attempt) -> Outcome:
        partial_output = Spool(self._folder, attempt).read()
        return failure(attempt, interrupted("The daemon ended"), partial_output)


def is_final(error: AnetError) -> bool:
    """Whether the hub has ruled on this attempt, rather than on our token or its own health."""
    return error.reason in (
        Reason.STALE_ATTEMPT,
        Reason.TASK_ENDED,
        Reason.TASK_NOT_FOUND,
        Reason.WRONG_STATE,
    )
