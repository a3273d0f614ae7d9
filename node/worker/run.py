"""One attempt at a task, from the agent's start to its outcome."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from hub.protocol import limits
from hub.protocol.base import check_text
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.work import Assignment, Outcome
from hub.support.clock import TICK_SECONDS, AwakeClock
from node.gateway.folders import starting_folder
from node.processes.freezer import Freezer
from node.runtimes.base import FILES_IN, FILES_OUT, HubTools, NeedsInput, Turn
from node.runtimes.catalog import runtime_info
from node.runtimes.support.environment import agent_environment
from node.skills.runtime import doubts_its_effect
from node.worker import failures
from node.worker.approvals import RunApprovals
from node.worker.context import NodeAgent, RunContext
from node.worker.live_output import LiveOutput, result_too_large
from node.worker.prompt import prompt_for
from node.worker.tracebacks import clear_frames
from node.worker.usage_meter import RunMeter
from node.workspace import worktree
from node.workspace.attachments import Attachments

T = TypeVar("T")

LAST_CALL_SECONDS = 30.0
"""For a runtime to stop once it is told to. Ending its processes takes five at most."""


class _Cutoff:
    """Stops a run. It is separate from `Run`, so that the meter forms no reference cycle."""

    def __init__(self) -> None:
        self.cause: AnetError | None = None
        self.working: asyncio.Task[str] | None = None

    def cut(self, cause: AnetError) -> None:
        if self.cause is None:
            self.cause = cause
            if self.working:
                # Not at once: a run whose last act trips a cap would lose its result.
                asyncio.get_running_loop().call_soon(self.working.cancel)

    def release(self) -> None:
        """Drop the task, whose exception refers back to the run and all its output."""
        working, self.working = self.working, None
        if working and working.done():
            try:
                clear_frames(working.exception())
            except asyncio.CancelledError as error:
                clear_frames(error)


class Run:
    def __init__(
        self,
        work: Assignment,
        token: str,
        agent: NodeAgent,
        output: LiveOutput,
        node: RunContext,
        wake_worker: Callable[[], None],
    ) -> None:
        self.work = work
        self.agent = agent
        self.began = time.monotonic()
        self.approvals = RunApprovals(work.attempt, wake_worker)
        self.freezer = Freezer()
        self._cutoff = _Cutoff()
        self.cut = self._cutoff.cut
        self.meter = RunMeter(agent.config, self.cut)
        self.excused = False
        """Set while a task that it has handed on waits for a person."""
        self.error: AnetError | None = None
        """Why it ended without a result."""
        # An adopted conversation is its owner's private one. Their CI jobs and schedules count as
        # theirs too, but go by other names.
        in_person = work.sender == work.sender_user and not (work.from_agent or work.guest)
        owners_own = work.from_owner and in_person and not work.strangers
        self.conversation = node.journal.conversation(work.context_id, may_adopt=owners_own)
        self._token = token
        self._node = node
        self._info = runtime_info(agent.config.runtime)
        self._attempt = work.attempt
        self._files = Attachments(node.files_root / work.attempt.file_name)
        self._output = output
        self._log = node.log
        self._wake_worker = wake_worker
        self._claimed = asyncio.Event()
        self._agent_began = False
        self._off_the_clock = False

    @property
    def waits_for_a_person(self) -> bool:
        return self.excused or self.approvals.waiting or self.freezer.frozen

    def suspend(self) -> bool:
        """Requeue the run and return True, if it can safely be resumed or repeated.

        An agent with tools resumes its conversation, and one that only answers has no side effects.
        Any other would do its work twice.
        """
        safe = self._info.has_tools or self._info.only_answers or not self._agent_began
        if safe:
            self.cut(failures.paused())
        return safe

    async def freeze(self) -> None:
        if not await self.freezer.freeze():
            self.cut(failures.interrupted("A pause could not freeze all of the agent's processes"))

    async def abandon(self) -> None:
        """Cancel an early start that will not be used."""
        working = self.start()
        working.cancel()
        await asyncio.wait([working])
        self._cutoff.release()

    async def outcome(self) -> Outcome:
        """Run the claimed task, and return its outcome once its processes are gone."""
        tree = self.agent.config.worktree
        before = await self._with_git(lambda: worktree.snapshot(tree)) if tree else None
        if not self._cutoff.cause:
            self._claimed.set()
        elif self._cutoff.working:  # It was started early, and has been told nothing.
            self._cutoff.working.cancel()
        try:
            await self._wait_within_timeout(self.start())
            outcome = self._ending()
        finally:
            self._cutoff.release()
            await self.freezer.thaw()
        outcome = await self._with_files(outcome)
        diff = (
            await self._with_git(lambda: worktree.diff_since(tree, before))
            if tree and before
            else None
        )
        return outcome.model_copy(
            update={"steps": self._output.final_steps(), "usage": self.meter.usage, "diff": diff}
        )

    async def forget_the_request(self) -> None:
        """Drop a conversation that this refused run began, so retries do not fill it."""
        try:
            await self.conversation.forget_if_new()
        except AnetError as error:
            self._log.warning("%s", error)

    def start(self) -> asyncio.Task[str]:
        """Start the agent's program, once. The claim may still be in flight."""
        self._cutoff.working = self._cutoff.working or asyncio.create_task(self._work())
        return self._cutoff.working

    async def _work(self) -> str:
        if self._cutoff.cause:
            raise asyncio.CancelledError
        if self.work.files and self._info.only_answers and self._info.markdown:
            raise AnetError(
                Reason.BACKEND_FAILED,
                f"The runtime `{self._info.name}` cannot read files; send their text.",
                at_fault="task",
            )
        # Any other runtime keeps nothing of an unfinished turn, and begins it again.
        carries_on = self.work.continuing and self._info.has_tools
        if not self._info.only_answers:
            await self._prepare_files(carries_on)
        config, tools = self.agent.config, self._node.channel_tools
        async with tools.equip(self.work, config, self._turn(carries_on)) as turn:
            if self._cutoff.cause:
                raise asyncio.CancelledError
            self._agent_began = True
            try:
                return await self.agent.runtime.run(turn)
            except SystemExit as error:  # A plugin's, which would end the whole daemon.
                raise RuntimeError("The runtime called exit()") from error

    async def _prepare_files(self, carries_on: bool) -> None:
        try:
            await self._files.prepare(self._node.link, self.work, carries_on)
        except (AnetError, OSError) as caught:
            error = failures.unexpected(caught, "fetching the task's files")
            self._log.warning("%s", caught)
            with contextlib.suppress(OSError):  # The hub has all that is there.
                self._files.remove()
            at_fault = "node" if error.transient else "task"
            raise AnetError(error.reason, error.message, at_fault=at_fault) from None

    def _turn(self, carries_on: bool) -> Turn:
        work, config, node = self.work, self.agent.config, self._node
        return Turn(
            text=(failures.CARRY_ON if carries_on else "") + prompt_for(work, config, self._files),
            workdir=starting_folder(config.workdir, work.guest),
            env={
                **agent_environment(config),
                **node.env,
                "ANET_TOKEN": self._token,
                FILES_IN: str(self._files.incoming),
                FILES_OUT: str(self._files.outgoing),
            },
            conversation=self.conversation,
            output=self._output,
            log=node.log,
            processes=node.processes.of_run(self.freezer),
            permissions=self.approvals,
            meter=self.meter,
            hub_tools=HubTools(node.tools_url, self._token),
            claimed=self._claimed.wait,
            task_id=work.attempt.task_id,
            answering=work.answering,
            trail=work.trail,
            remote_tasks=node.remote_tasks,
            off_the_clock=self._stopping_the_clock,
        )

    @contextlib.contextmanager
    def _stopping_the_clock(self) -> Iterator[None]:
        self._off_the_clock = True
        try:
            yield
        finally:
            self._off_the_clock = False

    async def _wait_within_timeout(self, working: asyncio.Task[str]) -> None:
        clock, timeout = AwakeClock(), self.agent.config.turn_timeout
        worked = last_reading = last_frozen = 0.0
        give_up_at = math.inf
        while not working.done():
            if worked >= timeout:
                self.cut(self._timed_out(timeout))
            if self._cutoff.cause:
                give_up_at = min(give_up_at, last_reading + LAST_CALL_SECONDS)
            if last_reading >= give_up_at:
                self._log.error("The runtime does not stop, and is left behind")
                working.cancel()
                return
            stood_still = self.waits_for_a_person or self._off_the_clock
            remaining = math.inf if stood_still else timeout - worked
            if self._cutoff.cause:
                remaining = give_up_at - last_reading
            await asyncio.wait([working], timeout=min(remaining, TICK_SECONDS))
            reading, frozen = clock.now(), self.freezer.seconds
            if not (stood_still or self.waits_for_a_person or self._off_the_clock):
                worked += max(reading - last_reading - (frozen - last_frozen), 0)
            last_reading, last_frozen = reading, frozen
            if not working.done():
                self._wake_worker()  # It reports what we have used, and learns if we are excused.

    def _timed_out(self, timeout: float) -> AnetError:
        again = "continue or retry" if self._info.has_tools else "retry"
        advice = f"{again} it, or raise `turn_timeout` in the node's config.json"
        if self.work.skill:
            advice = "retry it, or raise the skill's --timeout"
        return AnetError(
            Reason.TIMEOUT,
            f"The agent was still at it after {timeout:g} s and was stopped; {advice}.",
        )

    def _ending(self) -> Outcome:
        """Build the outcome from the runtime's result, question or error."""
        working, cut_by = self._cutoff.working, self._cutoff.cause
        assert working
        if working.cancelled() or not working.done():
            return self._failed(cut_by or failures.interrupted("The daemon stopped"))
        try:
            match error := working.exception():
                case None:
                    return self._completed(working.result())
                case NeedsInput():
                    check_text(error.question, "The agent's question")
                    return Outcome(attempt=self._attempt, question=error.question)
                case AnetError():
                    return self._failed(cut_by or error)
        except AnetError as refusal:
            return self._failed(refusal)
        self._log.error("The runtime failed", exc_info=error)
        return self._failed(failures.unexpected(error, "running its agent"))

    def _completed(self, answer: str) -> Outcome:
        result = answer.encode(errors="replace")
        if len(result) > limits.RESULT_BYTES:
            raise result_too_large()
        outcome = Outcome(attempt=self._attempt, result=result.decode())
        if self.work.skill and doubts_its_effect(answer):
            doubt = "The skill could not confirm its effect."
            return outcome.model_copy(update={"reason": Reason.EFFECT_UNVERIFIED, "detail": doubt})
        return outcome

    def _failed(self, error: AnetError) -> Outcome:
        self.error = error.bare()
        return failures.failure(self._attempt, error, self._output.text())

    async def _with_files(self, outcome: Outcome) -> Outcome:
        """Add the agent's files. An answer that would lack some of them becomes a failure."""
        if self._info.only_answers:
            return outcome
        try:
            files, problem = await self._files.produced()
        except Exception as error:
            self._log.exception("The agent's files cannot be collected")
            files, problem = [], failures.unexpected(error, "collecting the agent's files")
        if files:
            outcome = outcome.model_copy(update={"files": files})
        if problem and not self.error:
            self.error = AnetError(
                problem.reason, f"{problem.message} {failures.KEPT}", at_fault="task"
            )
            return failures.failure_in_place_of(outcome, self.error)
        return outcome

    async def _with_git(self, look: Callable[[], T]) -> T | None:
        try:
            return await asyncio.to_thread(look)
        except Exception as error:
            bug = not isinstance(error, AnetError | OSError)
            self._log.warning("This run will show no diff: %s", error, exc_info=bug)
            return None
