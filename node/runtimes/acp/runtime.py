"""The `acp` runtime: one agent process for each turn, resuming the session by its id."""

import asyncio
import contextlib
import importlib

from hub.protocol.errors import AnetError, Reason
from node.config.models import NodeConfig
from node.runtimes.acp.agent import AcpAgent
from node.runtimes.acp.bookmark import Bookmark
from node.runtimes.base import Exchange, Turn
from node.runtimes.support.json_lines import JsonLines
from node.runtimes.support.reaper import let_exit, start_agent, wait_for_exit


class Acp:
    agent_type = AcpAgent
    takes_allowed_tools = False

    def __init__(self, config: NodeConfig) -> None:
        if config.allowed_tools and not self.takes_allowed_tools:
            raise AnetError(
                Reason.BAD_CONFIG,
                f"The runtime `{config.runtime}` has no list of allowed tools; leave it out, "
                "and allow a pattern for good when the agent first asks.",
            )
        self._config = config

    async def run(self, turn: Turn) -> str:
        saved = await turn.conversation.agent_id()
        bookmark = Bookmark.read(saved) if saved else None
        if bookmark:
            await wait_for_exit(bookmark.session_id)
        agent = self.agent_type(self._config, turn)
        async with contextlib.AsyncExitStack() as resources:
            command, env = agent.launch(resources)
            process, stderr = await start_agent(turn, command, env, resources)
            # The library is slow to load, so that happens off the loop while the agent starts.
            await asyncio.to_thread(importlib.import_module, "node.runtimes.acp.session")
            from node.runtimes.acp.session import converse

            try:
                session_id, answer = await converse(agent, JsonLines(process, turn.log), bookmark)
            except ConnectionError:
                process.stdin.finish()
                raise stderr.failure(command[0], await process.wait()) from None
            let_exit(session_id, process, resources)
        await turn.conversation.append(Exchange(turn.text, answer))
        return answer
