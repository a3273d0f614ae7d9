"""Run one ACP turn, from the handshake to the answer."""

import asyncio
import json
from typing import Any, cast

import acp
from acp import schema
from pydantic import ValidationError

from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import Step
from node.config.models import HUB_SERVER, McpServer
from node.runtimes.acp.agent import AcpAgent
from node.runtimes.acp.bookmark import Bookmark
from node.runtimes.acp.client import AcpClient
from node.runtimes.base import SETUP_STEP
from node.runtimes.support.background import side_tasks
from node.runtimes.support.json_lines import JsonLines
from node.runtimes.support.redact import quote
from node.runtimes.support.transcript import Transcript, final_answer, give_up_on_conversation
from node.worker.tracebacks import clear_frames

START_SECONDS = 60

_STATUSES = {-32000: 401, -32003: 429, -32004: 503}  # Not logged in, over quota, overloaded.

Opened = schema.NewSessionResponse | schema.LoadSessionResponse | schema.ResumeSessionResponse


async def converse(agent: AcpAgent, lines: JsonLines, bookmark: Bookmark | None) -> tuple[str, str]:
    """Run a turn; return the session id and answer. Raise `ConnectionError` if output ends."""
    with Transcript(agent.turn) as transcript:
        client = AcpClient(agent, lines, transcript)
        try:
            async with side_tasks() as tasks:
                tasks.create_task(_raise_when_set(client.failure))
                async with acp.connect_to_agent(cast(acp.Client, client), client) as connection:
                    session = _Session(agent, client, connection)
                    bookmark = await session.open(bookmark, tasks)
                    answer = await session.take_turn(bookmark)
        except acp.RequestError as error:
            raise agent.failure(_cause(error), _STATUSES.get(error.code)) from None
        except ValidationError:
            raise AnetError(
                Reason.INVALID_OUTPUT,
                f"{agent.name} gave an answer that the Agent Client Protocol does not allow; "
                "check the node's command, or update the agent.",
            ) from None
        finally:
            client.release()
            if client.bookmark and not agent.meters_itself:
                await agent.turn.conversation.save_agent_id(str(client.bookmark))
    if client.failure.done() and not client.failure.cancelled():
        raise client.failure.result()
    return bookmark.session_id, answer


async def _raise_when_set(failure: asyncio.Future[AnetError]) -> None:
    raise await failure


class _Session:
    def __init__(
        self, agent: AcpAgent, client: AcpClient, connection: "acp.core.ClientSideConnection"
    ):
        self._agent = agent
        self._config = agent.config
        self._turn = agent.turn
        self._client = client
        self._connection = connection
        self._preamble: list[str] = []

    async def open(self, bookmark: Bookmark | None, tasks: asyncio.TaskGroup) -> Bookmark:
        try:
            async with asyncio.timeout(START_SECONDS):
                able = await self._greet()
                servers = self._servers(able)
                where = {"cwd": str(self._turn.workdir), "mcp_servers": servers}
                opened = await self._reopen(bookmark.session_id, able, where) if bookmark else None
                if bookmark is None or opened is None:
                    opened = await self._begin(where)
                    bookmark = Bookmark(opened.session_id)
                await self._configure(bookmark.session_id, opened)
                await self._agent.prepare(bookmark.session_id, [s.name for s in servers], tasks)
        except TimeoutError:
            raise AnetError(
                Reason.BACKEND_FAILED,
                f"{self._agent.name} had opened no session after {START_SECONDS} s; check that "
                "the node's command starts it in ACP mode, and that it is logged in.",
            ) from None
        await self._turn.conversation.save_agent_id(str(bookmark))
        return bookmark

    async def take_turn(self, bookmark: Bookmark) -> str:
        client, text = self._client, self._turn.text
        client.bookmark = bookmark
        if text.lstrip().startswith("/"):  # The agent would take it for one of its commands.
            text = f"Task: {text}"
        stop = await self._prompt(bookmark.session_id, "\n\n".join([*self._preamble, text]))
        # Some agents end their turn at a denial.
        while client.unexplained and not client.answer and stop in ("end_turn", "cancelled"):
            reasons, client.unexplained = client.unexplained, []
            follow_up = "\n".join([*reasons, "Go on without it, or say what is left undone."])
            stop = await self._prompt(bookmark.session_id, follow_up)
        if stop != "end_turn":
            raise self._agent.unfinished(stop)
        return final_answer(self._agent.name, "".join(client.answer))

    async def _prompt(self, session_id: str, text: str) -> str:
        block = schema.TextContentBlock(type="text", text=text)
        try:
            response = await self._connection.prompt(session_id, [block])
        except acp.RequestError as error:
            clear_frames(error)
            await self._agent.settle()
            raise
        await self._agent.settle()
        return response.stop_reason

    async def _greet(self) -> schema.AgentCapabilities:
        greeting = await self._connection.initialize(acp.PROTOCOL_VERSION)
        if greeting.protocol_version != acp.PROTOCOL_VERSION:
            raise AnetError(
                Reason.BACKEND_FAILED,
                f"{self._agent.name} speaks version {greeting.protocol_version} of the protocol, "
                f"and anet version {acp.PROTOCOL_VERSION}; update the older of the two.",
            )
        if method := self._agent.login_method([way.id for way in greeting.auth_methods or []]):
            await self._connection.authenticate(method, headless=True)
        return greeting.agent_capabilities or schema.AgentCapabilities()

    def _servers(self, able: schema.AgentCapabilities) -> list[Any]:
        servers, hub = dict(self._config.mcp_servers), self._turn.hub_tools
        if able.mcp_capabilities and able.mcp_capabilities.http:
            bearer = {"Authorization": f"Bearer {hub.token}"}
            servers[HUB_SERVER] = McpServer(url=hub.url, headers=bearer)
        elif remote := [name for name, server in servers.items() if server.url]:
            raise AnetError(
                Reason.BAD_CONFIG,
                f"{self._agent.name} cannot use MCP servers by URL; "
                f"remove {', '.join(remote)} from the node's `mcp_servers`.",
            )
        else:
            self._remark("no-hub-tools", "Working alone: this agent cannot load the hub's tools")
        return [_server(name, server) for name, server in servers.items()]

    async def _reopen(
        self, session_id: str, able: schema.AgentCapabilities, where: dict[str, Any]
    ) -> Opened | None:
        try:
            if able.session_capabilities and able.session_capabilities.resume is not None:
                return await self._connection.resume_session(session_id=session_id, **where)
            if able.load_session:
                return await self._connection.load_session(session_id=session_id, **where)
        except acp.RequestError as error:
            if error.code in _STATUSES:
                raise
            cause = quote(f"{session_id}: {_cause(error)}", self._turn.env)
            await give_up_on_conversation(self._agent.name, cause, self._turn)
            return None
        if history := await self._turn.conversation.history():
            self._remark("retold", "Retold the conversation: this agent cannot resume one")
            earlier = json.dumps([exchange._asdict() for exchange in history], ensure_ascii=False)
            self._preamble.append(f"Our conversation so far:\n{earlier}\nThe next prompt:")
        return None

    async def _begin(self, where: dict[str, Any]) -> schema.NewSessionResponse:
        if self._config.system_prompt and not self._agent.system_prompt_at_launch:
            self._preamble.insert(0, f"Your operator's instructions:\n{self._config.system_prompt}")
        return await self._connection.new_session(**where)

    async def _configure(self, session_id: str, opened: Opened) -> None:
        modes = opened.modes.available_modes if opened.modes else []
        if (mode := self._agent.asking_mode) and any(offer.id == mode for offer in modes):
            await self._connection.set_session_mode(session_id, mode)
        if not self._config.model or self._agent.model_at_launch:
            return
        option = next((o for o in opened.config_options or [] if o.category == "model"), None)
        if option is None:
            raise AnetError(
                Reason.BAD_CONFIG,
                f"{self._agent.name} offers no choice of model; "
                "leave the node's model out, and name it in the agent's own arguments.",
            )
        await self._connection.set_config_option(option.id, session_id, self._config.model)

    def _remark(self, step_id: str, title: str) -> None:
        self._turn.output.step(Step(id=SETUP_STEP + step_id, title=title, status="done"))


def _server(name: str, server: McpServer) -> schema.HttpMcpServer | schema.McpServerStdio:
    if server.url:
        headers = [schema.HttpHeader(name=k, value=v) for k, v in server.headers.items()]
        return schema.HttpMcpServer(type="http", name=name, url=server.url, headers=headers)
    env = [schema.EnvVariable(name=k, value=v) for k, v in server.env.items()]
    return schema.McpServerStdio(name=name, command=server.command or "", args=server.args, env=env)


def _cause(error: acp.RequestError) -> str:
    details = error.data.get("details") if isinstance(error.data, dict) else error.data
    return f"{error} {details or ''}"
