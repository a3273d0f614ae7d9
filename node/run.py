"""One attempt at a task, from the agent's start to its outcome."""

import asyncio
import math
from collections.abc import Callable
from typing import TypeVar

from hub.protocol import limits
from hub.protocol.base import check_text
from hub.protocol.clock import TICK_SECONDS, AwakeClock
from hub.protocol.errors import AnetError, Reason
from hub.protocol.work import Assignment, Outcome
from node import worktree
from node.attachments import Attachments
from node.briefing import presented
from node.endings import CARRY_ON, failure, interrupted
from node.gateway.places import starting_folder
from node.live_output import LiveOutput, result_too_large
from node.metering import RunMeter
from node.questions import Questions
from node.runtimes.base import FILES_IN, FILES_OUT, HubTools, NeedsInput, Turn
from node.runtimes.catalog import runtime_info
from node.runtimes.environment import agent_environment
from node.skills.runtime import doubts_its_effect
from node.surroundings import Agent, Surroundings

T = TypeVar("T")

REFUSALS = (Reason.USAGE_LIMIT, Reason.LOGIN_EXPIRED)
"""By the provider, of the login rather than of the task."""


class Run:
    def __init__(
        self,
        work: Assignment,
        token: str,
        agent: Agent,
        output: LiveOutput,
        node: Surroundings,
        wake_worker: Callable[[], None],
    ) -> None:
        self.work = work
        self._files = Attachments(node.files_root, work.attempt)
        self._link = node.link
        self._lending = node.lending
        self.questions = Questions(work.attempt, wake_worker)
        self.meter = RunMeter(agent.config, self.cut)
        self.excused = False
        """Set while a task that it has handed on waits for a person."""
        self.error: AnetError | None = None
        """Why it ended without a result."""
        self._attempt = work.attempt
        self.agent = agent
        self._output = output
        self._log = node.log
        self._wake_worker = wake_worker
        self._working: asyncio.Task[str] | None = None
        self._cut_by: AnetError | None = None
        self._claimed = asyncio.Event()
        # Any other runtime keeps nothing of an unfinished turn, and begins it again.
        carries_on = work.continuing and runtime_info(agent.config.runtime).has_tools
        # An adopted conversation is its owner's private one. Their CI jobs and schedules count as
        # theirs too, but go by other names.
        in_person = work.sender == work.sender_user and not (work.from_agent or work.guest)
        owners_own = work.from_owner and in_person and not work.strangers
        self.conversation = node.journal.conversation(work.context_id, may_adopt=owners_own)
        self._turn = Turn(
            text=(CARRY_ON if carries_on else "") + presented(work, agent.config, self._files),
            workdir=starting_folder(agent.config.workdir, work.guest),
            env={
                **agent_environment(agent.config),
                **node.env,
                "ANET_TOKEN": token,
                FILES_IN: str(self._files.incoming),
                FILES_OUT: str(self._files.outgoing),
            },
            conversation=self.conversation,
            output=output,
            log=node.log,
            processes=node.processes,
            permissions=self.questions,
            meter=self.meter,
            hub_tools=HubTools(node.tools_url, token),
            claimed=self._claimed.wait,
            task_id=work.attempt.task_id,
            answering=work.answering,
        )

    def cut(self, cause: AnetError) -> None:
        if self._cut_by is None:
            self._cut_by = cause
            if self._working:
                # Not at once: a run whose last act trips a cap would lose its result.
                asyncio.get_running_loop().call_soon(self._working.cancel)

    def start_early(self) -> None:
        """Let the agent's program load while the claim is on its way."""
        self._working = asyncio.create_task(self._work())

    async def abandon(self) -> None:
        """An early start that came to nothing."""
        assert self._working
        self._working.cancel()
        await asyncio.gather(self._working, return_exceptions=True)

    async def outcome(self) -> Outcome:
        """Run the agent, once the task is claimed. Returns when its processes are gone."""
        tree = self.agent.config.worktree
        before = await self._with_git(lambda: worktree.snapshot(tree)) if tree else None
        if self._cut_by and not self._working:
            return failure(self._attempt, self._cut_by)
        self._claimed.set()
        self._working = self._working or asyncio.create_task(self._work())
        await self._wait_within_timeout(self._working)
        try:
            outcome = Outcome(
                attempt=self._attempt,
                result=self._result(self._working),
                files=await self._files.produced(self._log),
            )
            if self.work.skill and doubts_its_effect(outcome.result or ""):
                doubt = {
                    "reason": Reason.EFFECT_UNVERIFIED,
                    "detail": "The skill could not confirm its effect.",
                }
                outcome = outcome.model_copy(update=doubt)
        except NeedsInput as needed:
            outcome = Outcome(attempt=self._attempt, question=needed.question)
        except AnetError as error:
            self.error = error
            outcome = failure(self._attempt, error, self._output.text())
            if error.reason in REFUSALS and not (
                outcome.partial_output or self._output.final_steps()
            ):
                await self._forget_the_request()
        diff = (
            await self._with_git(lambda: worktree.diff_since(tree, before))
            if tree and before
            else None
        )
        return outcome.model_copy(
            update={"steps": self._output.final_steps(), "usage": self.meter.usage, "diff": diff}
        )

    async def _work(self) -> str:
        info = runtime_info(self.agent.config.runtime)
        if self.work.files and info.only_answers and info.markdown:
            raise AnetError(
                Reason.BACKEND_FAILED,
                f"The runtime `{info.name}` cannot read files; send their text.",
            )
        if not info.only_answers:
            await self._files.fetch(self._link, self.work)
            self._files.open_outgoing()
        async with self._lending.equip(self.work, self.agent.config, self._turn) as turn:
            return await self.agent.runtime.run(turn)

    async def _forget_the_request(self) -> None:
        """An agent stores a refused one too, and a night of tries would fill its conversation."""
        try:
            await self.conversation.forget_if_new()
        except AnetError as error:
            self._log.warning("%s", error)

    async def _with_git(self, look: Callable[[], T]) -> T | None:
        try:
            return await asyncio.to_thread(look)
        except (AnetError, OSError) as error:
            self._log.warning("This run will show no diff: %s", error)
            return None

    async def _wait_within_timeout(self, working: asyncio.Task[str]) -> None:
        clock, timeout = AwakeClock(), self.agent.config.turn_timeout
        worked = last_reading = 0.0
        setting = (
            "the skill's --timeout"
            if self.work.skill
            else "`turn_timeout` in the node's config.json"
        )
        while not working.done():
            if worked >= timeout:
                self.cut(
                    AnetError(
                        Reason.TIMEOUT,
                        f"The agent was still at it after {timeout:g} s and was stopped; "
                        f"{'' if self.work.skill else 'continue or '}retry it, or raise {setting}.",
                    )
                )
            paused = self.waits_for_a_person
            remaining = math.inf if self._cut_by else timeout - worked
            await asyncio.wait([working], timeout=min(remaining, TICK_SECONDS))
            reading = clock.now()
            if not (paused or self.waits_for_a_person):
                worked += reading - last_reading
            last_reading = reading
            if not working.done():
                self._wake_worker()  # It reports what we have used, and learns if we are excused.

    @property
    def waits_for_a_person(self) -> bool:
        return self.excused or self.questions.waiting

    def _result(self, working: asyncio.Task[str]) -> str:
        if working.cancelled():
            raise self._cut_by or interrupted("The daemon stopped")
        try:
            result = working.result().encode(errors="replace")
        except AnetError as error:
            raise (self._cut_by or error) from None
        except NeedsInput as needed:
            check_text(needed.question, "The agent's question")
            raise
        except Exception as error:
            self._log.exception("The runtime failed")
            raise AnetError(
                Reason.INTERNAL,
                f"The runtime met a fault of its own ({type(error).__name__}); "
                "the node's log has the details.",
            ) from None
        if len(result) > limits.RESULT_BYTES:
            raise result_too_large()
        return result.decode()
