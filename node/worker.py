"""A node's work: fetch, claim, run, report.

One round at a time brings node and hub back in step, whatever went wrong before. Pushes and
finished runs only ask for another round.
"""

import asyncio
import contextlib

from hub.client.backoff import Backoff
from hub.protocol.errors import AnetError, Reason
from hub.protocol.messages import Message
from hub.protocol.together import together
from hub.protocol.work import Assignment, Attempt, Claim, Inbox, Spending, new_run_token
from node.endings import failure, interrupted, paused
from node.folder import NodeFolder
from node.holds import Holds
from node.live_output import LiveOutput, Spool
from node.payments.wallet import Wallet
from node.reporting import Reporting, is_final
from node.run import REFUSALS, Run
from node.runtimes.catalog import runtime_info
from node.skills.runtime import SkillRuntime, skill_config
from node.surroundings import Agent, Surroundings

_LAST_WORDS_SECONDS = 5


class Worker:
    def __init__(self, folder: NodeFolder, surroundings: Surroundings, holds: Holds) -> None:
        self.agent: Agent | None = None
        """While there is none, tasks stay in the queue."""
        self.reporting = Reporting(folder, surroundings, self.wake)
        self.outputs = self.reporting.outputs
        self._holds = holds
        self._link = surroundings.link
        self._notary = surroundings.notary
        self._journal = surroundings.journal
        self._folder = folder
        self._surroundings = surroundings
        self._log = surroundings.log
        self._claims: dict[Claim, tuple[Assignment, str]] = {}  # made, but not yet answered
        self._runs: dict[Attempt, tuple[Run, asyncio.Task[None]]] = {}
        self._wanted = asyncio.Event()
        self.wallet = Wallet(folder, self._link, self._journal, self._notary, self.wake)
        self._in_round = asyncio.Lock()

    @property
    def running(self) -> int:
        return len(self._runs)

    def wake(self) -> None:
        self._wanted.set()

    def unfinished(self) -> dict[Attempt, bool]:
        """What it has taken on, and whether each waits for a person."""
        waiting = {attempt: run.waits_for_a_person for attempt, (run, _) in self._runs.items()}
        return {claim.attempt: False for claim in self._claims} | waiting

    def brake(self, context_id: str | None = None) -> list[asyncio.Task[None]]:
        """Send runs back to the queue: all, or one conversation's.

        A skill's call is left to finish, since it cannot go on later and must not be made twice.
        """
        endings = []
        for run, ending in self._runs.values():
            if not run.work.skill and context_id in (None, run.work.context_id):
                run.cut(paused())
                endings.append(ending)
        return endings

    async def suspend(self, context_id: str) -> None:
        """Returns once that conversation has no agent."""
        if endings := self.brake(context_id):
            await asyncio.wait(endings)

    async def work_forever(self) -> None:
        backoff = Backoff()
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            try:
                await self._round()
                backoff.reset()
            except Exception as error:
                expected = isinstance(error, AnetError)
                self._log.warning("%s Trying again.", error, exc_info=not expected)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(backoff.next_delay()):
                        await self._wanted.wait()
                self.wake()

    async def halt(self, cause: str) -> None:
        """Take no more work, end what runs, and tell the hub if it can be told now."""
        self.agent = None
        running = list(self._runs.values())
        for run, _ in running:
            run.cut(interrupted(cause))
        if running:
            await asyncio.wait([settling for _, settling in running])
        with contextlib.suppress(AnetError, TimeoutError):
            async with asyncio.timeout(_LAST_WORDS_SECONDS), self._in_round:
                await self.reporting.report_all()

    async def _round(self) -> None:
        async with self._in_round:
            await together(*map(self._claim, list(self._claims)))
            await self.reporting.report_all()
            await self.wallet.resubmit()
            inbox = await self._fetch()
            self._reconcile(set(inbox.running))
            for attempt, (run, _) in self._runs.items():
                run.excused = attempt in inbox.excused
            running = [(a, run) for a, (run, _) in self._runs.items() if a in inbox.running]
            if self.agent:
                await self._admit(inbox.assignments)
                await together(*map(self._receive, inbox.messages))
            await together(*map(self.wallet.consider, inbox.quotes))
            await together(*(self._speak_for(a, run, inbox.unanswered) for a, run in running))

    async def _fetch(self) -> Inbox:
        if self.agent is None or self._holds.everything:
            return await self._link.inbox(0)
        config = self.agent.config
        free = max(config.concurrency - len(self._runs), 0)
        skills_only = runtime_info(config.runtime).by_hand or self._holds.for_login is not None
        return await self._link.inbox(free, skills_only=skills_only)

    def _reconcile(self, running_on_hub: set[Attempt]) -> None:
        for attempt in self._runs.keys() - running_on_hub:
            self._runs[attempt][0].cut(AnetError(Reason.CANCELED, "The task was withdrawn."))
        for attempt in running_on_hub - self._runs.keys() - self.reporting.unreported.keys():
            self.reporting.unreported[attempt] = self.reporting.lost(attempt)
            self.wake()

    async def _admit(self, assignments: list[Assignment]) -> None:
        # The hub no longer counts a withdrawn run, but its agent may still be in the conversation.
        busy = {run.work.context_id for run, _ in self._runs.values()}
        public = self._surroundings.public
        admitted = list(filter(public.admits, assignments))
        if len(admitted) < len(assignments):  # The hub's copy of our policy must be out of date.
            await public.publish()
        for assignment in admitted:
            if assignment.context_id not in busy and self._may_start(assignment):
                busy.add(assignment.context_id)
                token, key = new_run_token()
                self._claims[Claim(attempt=assignment.attempt, key=key)] = assignment, token
        await together(*map(self._claim_afresh, list(self._claims)))

    def _may_start(self, work: Assignment) -> bool:
        return self._holds.lets_start(is_skill=work.skill is not None, is_part=work.is_part)

    async def _claim_afresh(self, claim: Claim) -> None:
        """A claim that has to be repeated does without the early start."""
        work, token = self._claims[claim]
        agent, early = self.agent, None
        needs_the_claim = work.skill or work.files or work.guest
        if agent and runtime_info(agent.config.runtime).starts_early and not needs_the_claim:
            early = self._run_of(work, token, agent)
            early.start_early()
        try:
            await self._claim(claim, early)
        finally:
            if early and not any(run is early for run, _ in self._runs.values()):
                await early.abandon()

    async def _claim(self, claim: Claim, early: Run | None = None) -> None:
        attempt = claim.attempt
        self._output_of(attempt)  # A viewer may ask for it as soon as the hub has the claim.
        try:
            await together(self._enter(self._claims[claim][0]), self._link.start(claim))
        except AnetError as error:
            if not is_final(error):
                raise  # The hub may have taken it. The next round asks again with the same key.
            del self._claims[claim]
            self.reporting.settled(attempt)
            self.wake()
        else:
            self._launch(*self._claims.pop(claim), early)

    async def _enter(self, work: Assignment) -> None:
        async with self._journal.transaction() as tx:
            if await self._journal.begin(tx, work.attempt):
                facts = {"task_id": work.attempt.task_id, "peer": work.sender_id}
                await self._notary.note_in(tx, "delegation.received", **facts)

    def _launch(self, assignment: Assignment, token: str, early: Run | None) -> None:
        attempt = assignment.attempt
        try:
            agent = self._agent_for(assignment)
        except AnetError as error:
            self.reporting.unreported[attempt] = failure(attempt, error)
            self.wake()
            return
        self._log.info("task %s from %s started", attempt.task_id[:8], assignment.sender)
        run = early if early and early.agent is agent else self._run_of(assignment, token, agent)
        self._runs[attempt] = run, asyncio.create_task(self._await_outcome(run, self._holds.login))

    def _run_of(self, work: Assignment, token: str, agent: Agent) -> Run:
        return Run(work, token, agent, self._output_of(work.attempt), self._surroundings, self.wake)

    def _output_of(self, attempt: Attempt) -> LiveOutput:
        if attempt not in self.outputs:
            self.outputs[attempt] = LiveOutput(Spool(self._folder, attempt))
        return self.outputs[attempt]

    def _agent_for(self, work: Assignment) -> Agent:
        if self.agent is None:
            raise interrupted("The node was stopped")
        if work.skill is None:
            if self._holds.everything:  # It came while the claim was on its way.
                raise paused()
            return self.agent
        if (skill := self._surroundings.public.skills().get(work.skill)) is None:
            raise AnetError(
                Reason.SKILL_UNAVAILABLE, "The skill has been withdrawn; see `anet card`."
            )
        config = skill_config(self.agent.config, skill)
        return Agent(config, SkillRuntime(config, skill))

    async def _speak_for(self, attempt: Attempt, run: Run, unanswered: list[str]) -> None:
        """Put its questions to the hub, and say what it has used."""
        for question in run.questions.open():
            if question.id in unanswered and not question.withdrawn:
                continue
            if verdict := await self._link.ask(question):
                run.questions.settle(question, verdict)
        if (usage := run.meter.usage) != run.meter.reported:
            await self._link.spend(Spending(attempt=attempt, usage=usage))
            run.meter.reported = usage

    async def _await_outcome(self, run: Run, login: str) -> None:
        outcome = await run.outcome()
        logins = self._holds.machine.logins
        if run.error and run.error.reason in REFUSALS:
            logins.refused(login, run.error)  # Before the slot is free for the next task.
        elif outcome.result is not None and not run.work.skill:
            logins.worked(login)
        await self.reporting.record(run.work, outcome, run.conversation)
        del self._runs[outcome.attempt]
        self.wake()

    async def _receive(self, message: Message) -> None:
        self._log.info("%s from %s: %s", message.kind, message.sender, message.title)
        await self._link.acknowledge(message.id)
        self.wake()  # There may be more than one fetch brings.
