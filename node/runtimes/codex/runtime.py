"""One `codex app-server` for each turn, resuming the conversation's thread by its id."""

import asyncio
import contextlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.config.models import HUB_SERVER, NodeConfig
from node.runtimes.base import Exchange, Turn
from node.runtimes.codex.server import AppServer, CodexEnded, CodexRefused
from node.runtimes.codex.session import NAME, CodexSession
from node.runtimes.codex.settings import KEY_VARIABLE, TOKEN_VARIABLE, Settings
from node.runtimes.support.background import side_tasks
from node.runtimes.support.json_lines import JsonLines
from node.runtimes.support.reaper import let_exit, start_agent, wait_for_exit
from node.runtimes.support.redact import quote
from node.runtimes.support.session_files import CODEX
from node.runtimes.support.transcript import Transcript, give_up_on_conversation

_START_SECONDS = 60
_LOST = ("no rollout found", "invalid thread id", "invalid session id")


class Codex:
    def __init__(self, config: NodeConfig) -> None:
        self._settings = Settings(config)
        self._ask = not config.skip_permissions
        self._client = {"name": "anet", "version": version("anet-tui")}

    def in_terminal(
        self, agent_id: str, env: Mapping[str, str], private: Path
    ) -> tuple[list[str], dict[str, str]]:
        return self._settings.terminal_command(agent_id, CODEX.folder(env)), dict(env)

    def require_conversation(self, agent_id: str, env: Mapping[str, str]) -> None:
        CODEX.find(NAME, agent_id, env)

    async def run(self, turn: Turn) -> str:
        env = {**turn.env, TOKEN_VARIABLE: turn.hub_tools.token}
        async with contextlib.AsyncExitStack() as resources:
            agent, stderr = await start_agent(turn, self._settings.command(turn), env, resources)
            await turn.claimed()
            thread_id = await turn.conversation.agent_id()
            await wait_for_exit(thread_id or "")
            try:
                with Transcript(turn) as transcript:
                    async with side_tasks() as tasks:
                        server = AppServer(JsonLines(agent, turn.log), tasks)
                        session = CodexSession(turn, server, transcript, ask=self._ask)
                        tasks.create_task(server.listen(session.note, session.answer))
                        known, thread_id = thread_id, await self._open(server, thread_id, turn)
                        if thread_id != known:  # Written to disk while codex starts the turn.
                            tasks.create_task(turn.conversation.save_agent_id(thread_id))
                        answer = await session.take_turn(thread_id)
            except CodexEnded:
                agent.stdin.finish()
                raise stderr.failure(self._settings.program, await agent.wait()) from None
            except CodexRefused as error:
                raise _refused(quote(str(error), turn.env)) from None
            let_exit(thread_id, agent, resources)
        await turn.conversation.append(Exchange(turn.text, answer))
        return answer

    async def _open(self, server: AppServer, thread_id: str | None, turn: Turn) -> str:
        try:
            async with asyncio.timeout(_START_SECONDS):
                await server.call("initialize", clientInfo=self._client)
                server.notify("initialized")
                if key := turn.env.get(KEY_VARIABLE):
                    await server.call("account/login/start", type="apiKey", apiKey=key)
                users = await server.call("config/read")
        except TimeoutError:
            raise AnetError(
                Reason.BACKEND_FAILED,
                f"{self._settings.program} gave no answer in {_START_SECONDS} s; "
                "check that it is Codex, and up to date.",
            ) from None
        settings = self._settings.thread(turn, users["config"])
        if thread_id:
            try:
                await server.call("thread/resume", threadId=thread_id, **settings)
                return thread_id
            except CodexRefused as error:
                if not any(sign in str(error) for sign in _LOST):
                    raise
            await give_up_on_conversation(NAME, thread_id, turn)
        started: str = (await server.call("thread/start", **settings))["thread"]["id"]
        return started


def _refused(cause: str) -> AnetError:
    lacks_servers = "MCP servers failed" in cause
    if lacks_servers and f" {HUB_SERVER}: " in cause:
        what, advice = "load the hub's tools", "check the hub's status"
    else:
        what, advice = "start the turn", "check the node's settings and Codex's config.toml"
    return AnetError(
        Reason.BACKEND_FAILED,
        f"{NAME} could not {what} ({cause}); {advice}, then retry the task.",
        at_fault="node" if lacks_servers else None,
    )
