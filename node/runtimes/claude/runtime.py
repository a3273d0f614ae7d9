"""One `claude` process for each turn, resuming the conversation by its id."""

import contextlib
import json
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.config.models import NodeConfig
from node.runtimes.base import Exchange, Turn
from node.runtimes.claude.events import NAME, OUT_OF_BUDGET, answer_in, lost_conversation
from node.runtimes.claude.launch import ClaudeLaunch
from node.runtimes.claude.session import ClaudeSession
from node.runtimes.claude.usage import UsageTally
from node.runtimes.support.json_lines import JsonLines
from node.runtimes.support.reaper import let_exit, start_agent, wait_for_exit
from node.runtimes.support.session_files import CLAUDE
from node.runtimes.support.transcript import give_up_on_conversation
from node.worker.usage_meter import cap_reached


class ClaudeRuntime(ABC):
    def __init__(self, config: NodeConfig, default_program: str = "claude") -> None:
        self._config = config
        self._launch = ClaudeLaunch(config, default_program)

    @abstractmethod
    async def converse(self, session: ClaudeSession) -> None:
        """Check the MCP servers, send the task, and answer requests until there is a result."""

    def in_terminal(
        self, agent_id: str, env: Mapping[str, str], private: Path
    ) -> tuple[list[str], dict[str, str]]:
        return self._launch.terminal_command(agent_id, private), self._launch.variables(env)

    def require_conversation(self, agent_id: str, env: Mapping[str, str]) -> None:
        began_in = _folder_of(CLAUDE.find(NAME, agent_id, env))
        if began_in and began_in.resolve() != self._config.workdir:
            raise AnetError(
                Reason.INVALID_INPUT,
                f"That conversation began in {began_in}; name that folder with --workdir.",
            )

    async def run(self, turn: Turn) -> str:
        session_id = await turn.conversation.agent_id()
        if session_id is not None:
            await wait_for_exit(session_id)
            if answer := await self._answer(turn, session_id, resume=True):
                return answer
            await give_up_on_conversation(NAME, session_id, turn)
        return await self._answer(turn, str(uuid.uuid4()), resume=False)

    async def _answer(self, turn: Turn, session_id: str, *, resume: bool) -> str:
        """Run claude and return its answer, or "" if the session to resume does not exist."""
        flag = "--resume" if resume else "--session-id"
        async with contextlib.AsyncExitStack() as resources:
            private = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="anet-")))
            command = self._launch.command(turn, f"{flag}={session_id}", private)
            env = self._launch.environment(turn)
            agent, stderr = await start_agent(turn, command, env, resources)
            if not resume:  # Written to disk while claude starts, and before it has the task.
                await turn.conversation.save_agent_id(session_id)
            tally = UsageTally(turn.meter, priced=self._launch.priced)
            lines = JsonLines(agent, turn.log)
            session = ClaudeSession(turn, lines, tally, ask=not self._config.skip_permissions)
            try:
                await session.run(self.converse)
                if session.result is None:
                    agent.stdin.finish()
                    raise stderr.failure(self._launch.program, await agent.wait())
                let_exit(session_id, agent, resources)
                if resume and lost_conversation(session.result):
                    return ""
                if session.result.get("subtype") == OUT_OF_BUDGET:
                    raise cap_reached(self._config, "max_cost")
                answer = answer_in(session.result, turn)
                await turn.conversation.append(Exchange(turn.text, answer))
                return answer
            finally:
                tally.settle(session.result or {})  # Last, so no cap cuts a run that has answered.


def _folder_of(conversation: Path) -> Path | None:
    with conversation.open("rb") as lines:
        for line in lines:
            with contextlib.suppress(ValueError):  # It may be writing the last line right now.
                if folder := json.loads(line).get("cwd"):
                    return Path(folder)
    return None
