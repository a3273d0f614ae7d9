"""The worker loop: fetch, claim, run and report a node's tasks.

Each round brings node and hub back in sync, whatever went wrong before. Pushes and finished runs
only trigger another round.
"""

import asyncio
import contextlib

from hub.protocol.errors import AnetError, Reason
from hub.protocol.messages import Message
from hub.protocol.tasks.work import (
    Assignment,
    Attempt,
    Claim,
    Inbox,
    Outcome,
    Spending,
    new_run_token,
)
from hub.support.background import Background, spawn, together, worked
from hub.support.backoff import Backoff, rest
from node.config.folder import NodeFolder
from node.pause.holds import Holds
from node.payments.wallet import Wallet
from node.runtimes.catalog import runtime_info
from node.skills.runtime import SkillRuntime, skill_config
from node.worker.context import NodeAgent, RunContext
from node.worker.failures import failure, failure_in_place_of, interrupted, paused, unexpected
from node.worker.live_output import LiveOutput, Spool
from node.worker.outcome_reporter import OutcomeReporter, is_final
from node.worker.run import Run
from node.worker.triage import Triage

LOOK_AGAIN_SECONDS = 5.0
"""For a working directory or a program that is gone."""
_LAST_SEND_SECONDS = 5
_MOST_AT_ONE_FETCH = 256


class Worker:
    def __init__(self, folder: NodeFolder, context: RunContext, holds: Holds) -> None:
        self.agent: NodeAgent | None = None
        """While there is none, tasks stay in the queue."""
        self.reporting = OutcomeReporter(folder, context, self.wake)
        self.outputs = self.reporting.outputs
        self.triage = Triage(holds, context)
        self._holds = holds
        self._link = context.link
        self._notary = context.notary
        self._journal = context.journal
        self._folder = folder
        self._context = context
        self._log = context.log
        self._background = Background(self._log)
        self._claims: dict[Claim, tuple[Assignment, str]] = {}  # made, but not yet answered
        self._runs: dict[Attempt, tuple[Run, asyncio.Task[None]]] = {}
        self._wanted = asyncio.Event()
        self.wallet = Wallet(folder, self._link, self._journal, self._notary, self.wake)
        self._in_round = asyncio.Lock()

    @property
    def running(self) -> int:
        return len(self._runs)

    @property
    def frozen(self) -> bool:
        """Whether it has runs, and a pause has frozen them all."""
        return bool(self._runs) and all(run.freezer.frozen for run, _ in self._runs.values())

    def wake(self) -> None:
        self._wanted.set()

    def unfinished(self) -> dict[Attempt, bool]:
        """Map each claimed or running attempt to whether it waits for a person."""
        waiting = {attempt: run.waits_for_a_person for attempt, (run, _) in self._runs.items()}
        return {claim.attempt: False for claim in self._claims} | waiting

    def set_paused(self, paused: bool) -> None:
        """Pause each run by requeuing or freezing it, or resume the frozen ones.

        A skill's call is left to finish, since its buyer's credit is held meanwhile.
        """
        for run, _ in self._runs.values():
            if not (run.work.skill or (paused and run.suspend())):
                self._background.start(self._set_frozen(run, paused), "Pausing or resuming a run")

    async def _set_frozen(self, run: Run, frozen: bool) -> None:
        was = run.freezer.frozen
        await (run.freeze() if frozen else run.freezer.thaw())
        if run.freezer.frozen != was:
            self._holds.changed()

    async def suspend(self, context_id: str) -> None:
        """Send a conversation's run back to the queue, and wait until its agent is gone."""
        for run, ending in list(self._runs.values()):
            if run.work.context_id == context_id and not run.work.skill and run.suspend():
                await asyncio.wait([ending])

    async def work_forever(self) -> None:
        """Run rounds forever, retrying on `AnetError`. The caller restarts this after a bug."""
        backoff, last_refusal = Backoff(), None
        while True:
            await rest(self._wanted, LOOK_AGAIN_SECONDS if self.triage.missing else None)
            self._wanted.clear()
            try:
                await self._round()
            except AnetError as error:
                if error.message != last_refusal:
                    self._log.warning("%s Trying again.", error)
                last_refusal = error.message
            except Exception:
                self.wake()
                raise
            else:
                worked()
                last_refusal = None
            if last_refusal or self.reporting.has_to_retry:
                await rest(self._wanted, backoff.next_delay())
                self.wake()
            else:
                backoff.reset()

    async def halt(self, cause: str) -> None:
        """Take no more work, end what runs, and tell the hub if it can be told now."""
        self.agent = None
        running = list(self._runs.values())
        for run, _ in running:
            run.cut(interrupted(cause))
        if running:
            await asyncio.wait([settling for _, settling in running])
        self.triage.forget_all()
        with contextlib.suppress(AnetError, OSError):  # A time-out is one of the latter.
            async with asyncio.timeout(_LAST_SEND_SECONDS), self._in_round:
                await self.reporting.report_all()

    async def _round(self) -> None:
        async with self._in_round:
            await together(*map(self._claim, list(self._claims)))
            await self.reporting.report_all()
            await self.triage.forget_withdrawn([attempt.task_id for attempt in self._runs])
            inbox = await self._fetch()
            self.reporting.hub_is_well()
            await self._reconcile(set(inbox.running))
            for attempt, (run, _) in self._runs.items():
                run.excused = attempt in inbox.excused
            running = [(a, run) for a, (run, _) in self._runs.items() if a in inbox.running]
            # Each goes ahead even if another fails.
            await together(
                self._admit(inbox.assignments),
                *map(self._receive, inbox.messages if self.agent else []),
                self._pay(inbox),
                *(self._sync_run(a, run, inbox.unanswered) for a, run in running),
            )

    @property
    def _free_slots(self) -> int:
        """How many more runs may start. Undelivered outcomes keep their slots, to bound them."""
        if self.agent is None:
            return 0
        return max(self.agent.config.concurrency - len(self._runs) - len(self.reporting.delayed), 0)

    async def _fetch(self) -> Inbox:
        if self.agent and self.triage.missing:
            self.triage.look(self.agent.config)
        free = self._free_slots
        if not (self.agent and free) or self._holds.everything or self.triage.missing:
            return await self._link.inbox(0)
        by_hand = runtime_info(self.agent.config.runtime).by_hand
        return await self._link.inbox(
            min(free + self.triage.refused_count, _MOST_AT_ONE_FETCH),
            skills_only=by_hand or self.triage.takes_only_skills,
        )

    async def _reconcile(self, running_on_hub: set[Attempt]) -> None:
        for attempt in self._runs.keys() - running_on_hub:
            self._runs[attempt][0].cut(AnetError(Reason.CANCELED, "The task was withdrawn."))
        for attempt in running_on_hub - self._runs.keys() - self.reporting.unreported.keys():
            self.reporting.unreported[attempt] = await self.reporting.lost(attempt)
            self.wake()

    async def _pay(self, inbox: Inbox) -> None:
        await self.wallet.resubmit()
        await together(*map(self.wallet.consider, inbox.quotes))

    async def _admit(self, assignments: list[Assignment]) -> None:
        if not (assignments and self.agent):
            return
        self.triage.look(self.agent.config)
        profile = self._context.profile
        admitted = list(filter(profile.admits, assignments))
        if len(admitted) < len(assignments):  # The hub's copy of our policy must be out of date.
            await profile.publish()
        # The hub no longer counts a withdrawn run, but its agent may still be in the conversation.
        busy = {run.work.context_id for run, _ in self._runs.values()}
        for assignment in [] if self.triage.missing else self.triage.in_order(admitted):
            if assignment.context_id not in busy and len(self._claims) < self._free_slots:
                busy.add(assignment.context_id)
                token, key = new_run_token()
                self._claims[Claim(attempt=assignment.attempt, key=key)] = assignment, token
        await together(*map(self._claim_afresh, list(self._claims)))

    async def _claim_afresh(self, claim: Claim) -> None:
        """Make a claim's first try, starting the agent early if possible. Retries do not."""
        work, token = self._claims[claim]
        agent, early = self.agent, None
        needs_the_claim = work.skill or work.files or work.set_aside or work.guest
        if agent and runtime_info(agent.config.runtime).starts_early and not needs_the_claim:
            early = self._run_of(work, token, agent)
            early.start()
        try:
            await self._claim(claim, early)
        finally:
            if early and not any(run is early for run, _ in self._runs.values()):
                await early.abandon()

    async def _claim(self, claim: Claim, early: Run | None = None) -> None:
        attempt = claim.attempt
        self._output_of(attempt)  # A viewer may ask for it as soon as the hub has the claim.
        unentered, refused = await asyncio.gather(
            self._enter(self._claims[claim][0]), self._start(claim), return_exceptions=True
        )
        if isinstance(refused, BaseException):
            raise refused  # The hub may have taken it. The next round asks again with the same key.
        work, token = self._claims.pop(claim)
        if refused:
            self.reporting.settled(attempt)
            self.wake()
        else:
            self._launch(work, token, early, unentered)

    async def _start(self, claim: Claim) -> bool:
        """Send the claim to the hub. Return True if the hub refused it permanently."""
        try:
            await self._link.start(claim)
        except AnetError as error:
            if not is_final(error):
                raise
            return True
        return False

    async def _enter(self, work: Assignment) -> None:
        async with self._journal.transaction() as tx:
            if await self._journal.begin(tx, work.attempt):
                facts = {"task_id": work.attempt.task_id, "peer": work.sender_id}
                await self._notary.note_in(tx, "delegation.received", **facts)

    def _launch(
        self, work: Assignment, token: str, early: Run | None, unentered: BaseException | None
    ) -> None:
        attempt = work.attempt
        try:
            agent = self._agent_for(work)
            run = early if early and early.agent is agent else self._run_of(work, token, agent)
        except Exception as error:
            self.reporting.unreported[attempt] = failure(attempt, self._noted(error, "starting"))
            self.wake()
            return
        if unentered:  # A run that the journal does not know could lose its result.
            cause = self._noted(unentered, "writing its journal")
            run.cut(AnetError(cause.reason, cause.message, at_fault="node"))
        self._log.info("task %s from %s started", attempt.task_id[:8], work.sender)
        self._runs[attempt] = run, spawn(self._finish(run), "A run", self._log)

    def _noted(self, error: BaseException, doing: str) -> AnetError:
        if not isinstance(error, AnetError):
            self._log.error("The node failed while %s", doing, exc_info=error)
        return unexpected(error, doing)

    def _run_of(self, work: Assignment, token: str, agent: NodeAgent) -> Run:
        return Run(work, token, agent, self._output_of(work.attempt), self._context, self.wake)

    def _output_of(self, attempt: Attempt) -> LiveOutput:
        if attempt not in self.outputs:
            self.outputs[attempt] = LiveOutput(Spool(self._folder, attempt))
        return self.outputs[attempt]

    def _agent_for(self, work: Assignment) -> NodeAgent:
        if self.agent is None:
            raise interrupted("The node was stopped")
        if work.skill is None:
            if self._holds.everything:  # It came while the claim was on its way.
                raise paused()
            return self.agent
        if (skill := self._context.profile.skills().get(work.skill)) is None:
            raise AnetError(Reason.SKILL_UNAVAILABLE, "The skill has been withdrawn.")
        config = skill_config(self.agent.config, skill)
        return NodeAgent(config, SkillRuntime(config, skill))

    async def _sync_run(self, attempt: Attempt, run: Run, unanswered: list[str]) -> None:
        """Send a run's permission requests and usage to the hub."""
        for question in run.approvals.open():
            if question.id in unanswered and not question.withdrawn:
                continue
            if verdict := await self._link.ask(question):
                run.approvals.settle(question, verdict)
        if (usage := run.meter.usage) != run.meter.reported:
            await self._link.spend(Spending(attempt=attempt, usage=usage))
            run.meter.reported = usage

    async def _finish(self, run: Run) -> None:
        """Finish a run. Whatever fails, the attempt gets an outcome and its slot is freed."""
        attempt = run.work.attempt
        outcome: Outcome | None = None
        try:
            outcome = await run.outcome()
            # Before the slot is free for the next task.
            outcome = await self.triage.judge(run, outcome, others_run=len(self._runs) > 1)
            await self.reporting.record(run.work, outcome, run.conversation)
        except Exception as error:
            cause = self._noted(error, "ending the run")
            outcome = outcome or await self.reporting.lost(attempt)
            self.reporting.unreported[attempt] = failure_in_place_of(outcome, cause)
        finally:
            del self._runs[attempt]
            self.wake()
            if self._holds.paused:  # Whether it is frozen may have changed.
                self._holds.changed()

    async def _receive(self, message: Message) -> None:
        self._log.info("%s from %s: %s", message.kind, message.sender, message.title)
        await self._link.acknowledge(message.id)
        self.wake()  # There may be more than one fetch brings.
