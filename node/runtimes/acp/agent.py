"""Agent-specific behaviour that ACP leaves open, with defaults for an unknown agent."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import httpx

from hub.client.free_bodies import releasing
from hub.protocol.approvals import ToolUse
from hub.protocol.errors import AnetError, Reason
from node.config.models import HUB_SERVER, NodeConfig
from node.runtimes.acp.calls import AcpToolCall, describe
from node.runtimes.base import Turn
from node.runtimes.support.json_lines import Json
from node.runtimes.support.model_errors import model_refusal
from node.runtimes.support.redact import quote

_HUB_TOOL = re.compile(
    rf"(?:mcp__?)?{HUB_SERVER}__?(?P<prefixed>\w+)|(?P<bare>\w+) \({HUB_SERVER} MCP Server\)"
)
_UNFINISHED = {
    "max_tokens": "its answer hit the model's token limit; ask for less at a time",
    "max_turn_requests": "it reached its own limit of model calls; follow the task up",
    "refusal": "the model refused to go on; reword the task",
    "cancelled": "it cancelled the turn itself; retry the task",
}


class AcpAgent:
    """The hooks for one kind of ACP agent. An instance lasts for one turn."""

    login = "log in to it in a terminal, or check the key in the node's env"
    asking_mode: str | None = None
    """The session mode in which it asks for permission."""
    model_at_launch = False
    system_prompt_at_launch = False
    meters_itself = False

    def __init__(self, config: NodeConfig, turn: Turn) -> None:
        self.config = config
        self.turn = turn
        self._hub_tools: set[str] = set()

    @property
    def name(self) -> str:
        return Path(self.config.command[0]).name

    def launch(self, resources: contextlib.AsyncExitStack) -> tuple[list[str], Mapping[str, str]]:
        """Return the command and environment that start the agent."""
        return self.config.command, self.turn.env

    def login_method(self, offered: Collection[str]) -> str | None:
        """Choose a login method that needs no browser. Only presets know of one."""
        return None

    async def prepare(self, session_id: str, servers: list[str], tasks: asyncio.TaskGroup) -> None:
        """Check that the hub's tools load with the run's token. Agents do not report this."""
        if HUB_SERVER not in servers:
            return
        hub = self.turn.hub_tools
        headers = {"Authorization": f"Bearer {hub.token}", "Accept": "application/json"}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        try:
            async with loopback_client(headers=headers) as http:
                response = await http.post(hub.url, json=request)
        except httpx.HTTPError as error:
            raise self.no_hub_tools(str(error) or type(error).__name__) from None
        if not response.is_success:
            raise self.no_hub_tools(f"status {response.status_code}")
        self._hub_tools = {tool["name"] for tool in response.json()["result"]["tools"]}

    def is_hub_tool(self, call: AcpToolCall, request: Json) -> bool:
        match = _HUB_TOOL.fullmatch(call.name)
        named = match and (match["prefixed"] or match["bare"]) in self._hub_tools
        return bool(named) and (call.fields | request).get("kind", "other") == "other"

    async def describer(self, call: AcpToolCall, request: Json) -> Callable[[], ToolUse]:
        return lambda: describe(call.name, call.fields | request, self.turn.workdir)

    def allowed(self, request: Json) -> None:
        """Handle an approved tool call, before the agent is told."""

    async def explain(self, call: AcpToolCall, why: str) -> bool:
        """Tell the model why a call was denied, which ACP cannot. Return whether that worked."""
        return False

    async def settle(self) -> None:
        """Finish up after the agent answers a prompt. Raise if the turn failed."""

    def failure(
        self, cause: str, status: int | None = None, resets_at: float | None = None
    ) -> AnetError:
        code = f" with status {status}" if status else ""
        what = f'{self.name} failed{code}: "{quote(cause, self.turn.env)}"'
        return model_refusal(what, status, login=self.login, resets_at=resets_at)

    def unfinished(self, stop: str) -> AnetError:
        return AnetError(Reason.BACKEND_FAILED, f"{self.name} did not finish: {_UNFINISHED[stop]}.")

    def no_hub_tools(self, cause: str) -> AnetError:
        return AnetError(
            Reason.BACKEND_FAILED,
            f"{self.name} could not load the hub's tools ({cause}); "
            "check the hub's status, then retry the task.",
        )


def loopback_client(*, headers: Mapping[str, str], base_url: str = "") -> httpx.AsyncClient:
    """Return a client for plain HTTP only, which saves 50 ms of loading certificates."""
    return httpx.AsyncClient(
        base_url=base_url,
        headers=headers,
        timeout=30,
        trust_env=False,
        verify=False,
        event_hooks=releasing(),
    )
