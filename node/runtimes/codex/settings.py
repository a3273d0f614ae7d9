"""A node's settings, as overrides of the user's `config.toml`, which is never changed."""

import tomllib
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.config.models import HUB_SERVER, McpServer, NodeConfig
from node.runtimes.base import Turn
from node.runtimes.support.json_lines import Json
from node.runtimes.support.wired_server import wired_among

TOKEN_VARIABLE = "ANET_TOKEN"
KEY_VARIABLE = "CODEX_API_KEY"

_ALWAYS_OFF = (
    "unbounded_connection_retries",  # A dead endpoint would be tried for ever.
    "unified_exec_tty",  # What it typed into an allowed program would not be asked about.
    # These work on after the turn, and the process ends with it.
    "goals",
    "multi_agent",
    "multi_agent_v2",
)
_USERS_OWN = ("apps", "hooks", "memories", "plugins")
_HUB_TOOL_SECONDS = 120  # `wait_task` takes up to 50.


class Settings:
    def __init__(self, config: NodeConfig) -> None:
        if config.allowed_tools:
            raise AnetError(
                Reason.BAD_CONFIG,
                "Codex has no list of allowed tools; leave it out, "
                "and allow a pattern for good when the agent first asks.",
            )
        self._config = config
        self.program, *self._extra = config.command or ["codex"]

    def command(self, turn: Turn) -> list[str]:
        off = _ALWAYS_OFF if self._config.my_setup else _ALWAYS_OFF + _USERS_OWN
        overrides = [f"features.{name}=false" for name in off]
        if turn.env.get(KEY_VARIABLE):  # Logging in with it must not replace the user's login.
            overrides.append('cli_auth_credentials_store="ephemeral"')
        return [self.program, "app-server", *(f"--config={o}" for o in overrides), *self._extra]

    def terminal_command(self, thread_id: str, codex_home: Path) -> list[str]:
        # Codex's background server would keep the thread open after the terminal has gone.
        off = ["daemon_auto_start", *(() if self._config.my_setup else _USERS_OWN)]
        flags = [f"--config=features.{name}=false" for name in off]
        flags += [f"--config=mcp_servers.{name}.enabled=false" for name in _wired_in(codex_home)]
        if self._config.model:
            flags.append(f"--model={self._config.model}")
        return [self.program, "resume", *flags, *self._extra, thread_id]

    def thread(self, turn: Turn, users: Json) -> Json:
        """Build a thread's settings. Omit `cwd`, or codex would save the project as trusted."""
        node = self._config
        wired = {name: {"enabled": False} for name in wired_among(users.get("mcp_servers") or {})}
        config: Json = {"mcp_servers": wired} if node.my_setup else _isolation(users)
        hub = {
            "url": turn.hub_tools.url,
            "bearer_token_env_var": TOKEN_VARIABLE,
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": _HUB_TOOL_SECONDS,
        }
        servers = {name: _server(server) for name, server in node.mcp_servers.items()}
        for name, server in (servers | {HUB_SERVER: hub}).items():
            # codex would quietly start without a server that is slow or broken.
            config.setdefault("mcp_servers", {})[name] = server | {
                "enabled": True,
                "required": True,
            }
        config["shell_environment_policy"] = _shell_policy(turn, users)
        config["sandbox_workspace_write"] = {"network_access": True}  # `anet` calls the hub.
        own_instructions = users.get("developer_instructions") if node.my_setup else None
        return {
            "model": node.model,
            "developerInstructions": "\n\n".join(
                filter(None, [own_instructions, node.system_prompt])
            ),
            "approvalPolicy": "untrusted",
            "approvalsReviewer": "user",
            "sandbox": "danger-full-access" if node.skip_permissions else "workspace-write",
            "config": config,
        }


def _wired_in(codex_home: Path) -> list[str]:
    try:
        users = tomllib.loads((codex_home / "config.toml").read_text("utf-8"))
    except (OSError, ValueError):  # codex says so itself, if it matters.
        return []
    return [name for name in wired_among(users.get("mcp_servers") or {}) if "." not in name]


def _isolation(users: Json) -> Json:
    return {
        "mcp_servers": {name: {"enabled": False} for name in users.get("mcp_servers") or {}},
        "projects": {path: {"trust_level": "untrusted"} for path in users.get("projects") or {}},
        "project_doc_max_bytes": 0,
        # Unlisted, the bundled ones would still be read from disk, twice a turn.
        "skills": {"include_instructions": False, "bundled": {"enabled": False}},
        "notify": [],
    }


def _server(server: McpServer) -> Json:
    asking = {"default_tools_approval_mode": "prompt"}
    if server.url:
        return {"url": server.url, "http_headers": server.headers, **asking}
    return {"command": server.command, "args": server.args, "env": server.env, **asking}


def _shell_policy(turn: Turn, users: Json) -> Json:
    """Pass `ANET_*` to the agent's shell. Without them, `anet` would act as the operator."""
    policy: Json = {"set": {k: v for k, v in turn.env.items() if k.startswith("ANET_")}}
    own = users.get("shell_environment_policy") or {}
    if own.get("include_only"):
        policy["include_only"] = [*own["include_only"], "ANET_*"]
    if "include" in (own.get("filters") or {}).values():
        policy["filters"] = {"ANET_*": "include"}
    return policy
