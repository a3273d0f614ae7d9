"""Build `claude`'s command line and environment from a node's settings."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.config.models import HUB_SERVER, McpServer, NodeConfig
from node.runtimes.base import Turn
from node.runtimes.providers import KEY_VARIABLE, provider_named
from node.runtimes.support.environment import (
    ANTHROPIC_CREDENTIALS,
    ANTHROPIC_ENDPOINT,
    has_own_login,
)
from node.runtimes.support.wired_server import WIRED_SERVER

_FLAGS = (
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-mode=manual",
    "--permission-prompt-tool=stdio",
)
_UNUSABLE_TOOLS = (
    # These need a person at claude's own screen.
    "AskUserQuestion",
    "EnterPlanMode",
    "ExitPlanMode",
    # These need a process that outlives the turn.
    "CronCreate",
    "CronDelete",
    "CronList",
    "Monitor",
    "ScheduleWakeup",
    # These reach the machine's other sessions, behind the hub's back.
    "ListAgents",
    "SendMessage",
)
_DEFAULT_ENV = {
    # Its own default of 10 sits on a wrong key for three minutes.
    "CLAUDE_CODE_MAX_RETRIES": "2",
    # The process ends with the turn, and so would anything that it had put off.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
}
_MODEL_SLOTS = ("FABLE", "OPUS", "SONNET", "HAIKU")
_CLAUDE_MODEL = re.compile("|".join(("claude", "default", *_MODEL_SLOTS)), re.IGNORECASE)


class ClaudeLaunch:
    def __init__(self, config: NodeConfig, default_program: str) -> None:
        self._config = config
        self._provider = provider_named(config.provider) if config.provider else None
        self._model = config.model or (self._provider.model if self._provider else None)
        self.program, *self._extra = config.command or [default_program]
        elsewhere = self._provider or config.variables.get(ANTHROPIC_ENDPOINT)
        if elsewhere and not any(map(config.variables.get, ANTHROPIC_CREDENTIALS)):
            raise AnetError(
                Reason.BAD_CONFIG,
                "With another endpoint and no key, claude would send your own login there; "
                f"add {KEY_VARIABLE} to the node's env.",
            )

    @property
    def priced(self) -> bool:
        """Whether claude knows the model's price. For any other, it makes one up."""
        model = self._model or self._config.variables.get("ANTHROPIC_MODEL", "default")
        return not self._provider and bool(_CLAUDE_MODEL.search(model))

    def command(self, turn: Turn, session_flag: str, private: Path) -> list[str]:
        """Build a turn's command. Secrets go into files in `private`, not into arguments."""
        flags = [
            session_flag,
            *_FLAGS,
            f"--disallowedTools={','.join(_UNUSABLE_TOOLS)}",
            f"--allowedTools=mcp__{HUB_SERVER}",
        ]
        if self.priced:
            flags.append(f"--max-budget-usd={self._config.max_cost}")
        return self._command(flags, {HUB_SERVER: _hub_entry(turn)}, private)

    def terminal_command(self, session_id: str, private: Path) -> list[str]:
        # Left to itself it opens in auto mode, where a model answers in the person's place.
        return self._command([f"--resume={session_id}", "--permission-mode=manual"], {}, private)

    def _command(self, flags: list[str], hub: dict[str, object], private: Path) -> list[str]:
        config, servers = self._config, private / "mcp.json"
        others = {name: _entry(server) for name, server in config.mcp_servers.items()}
        servers.write_text(json.dumps({"mcpServers": {**others, **hub}}))
        flags = [
            *flags,
            f"--mcp-config={servers}",
            *(f"--allowedTools={tool}" for tool in config.allowed_tools),
        ]
        if not config.my_setup:
            flags += ["--setting-sources=", "--strict-mcp-config"]
        elif WIRED_SERVER not in config.mcp_servers:
            denied = {"deniedMcpServers": [{"serverName": WIRED_SERVER}]}
            flags.append(f"--settings={json.dumps(denied)}")
        if self._model:
            flags.append(f"--model={self._model}")
        if config.system_prompt:
            prompt = private / "prompt.txt"
            prompt.write_text(config.system_prompt, encoding="utf-8")
            flags.append(f"--append-system-prompt-file={prompt}")
        # The operator's arguments come last, where they win.
        return [self.program, *flags, *self._extra]

    def environment(self, turn: Turn) -> dict[str, str]:
        return _DEFAULT_ENV | self.variables(turn.env)

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """Return the variables used both for turns and for an attached terminal."""
        env = {}
        if not self._config.my_setup:
            # It keeps memories by directory, so two nodes there would share them.
            env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"
        if has_own_login(self._config):
            # Or a key or an endpoint in the user's settings would be mixed with the node's.
            env["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"] = "1"
        if self._provider and self._model:
            env |= {f"ANTHROPIC_DEFAULT_{slot}_MODEL": self._model for slot in _MODEL_SLOTS}
        env |= given
        if self._provider and not self._config.variables.get(ANTHROPIC_ENDPOINT):
            env[ANTHROPIC_ENDPOINT] = self._provider.url
        return env


def _hub_entry(turn: Turn) -> dict[str, object]:
    return {
        "type": "http",
        "url": turn.hub_tools.url,
        "headers": {"Authorization": "Bearer ${ANET_TOKEN}"},
        "alwaysLoad": True,
    }


def _entry(server: McpServer) -> dict[str, object]:
    if server.url:
        return {"type": "http", "url": server.url, "headers": server.headers}
    return {"type": "stdio", "command": server.command, "args": server.args, "env": server.env}
