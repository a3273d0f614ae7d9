"""The supported coding agents, with the location and format of each one's MCP settings."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anet_tui.agent_setup.formats import Format, Json, JsonWithComments, Table, Toml, Yaml
from anet_tui.agent_setup.server import WiredServer

_CALL_SECONDS = 900
_START_SECONDS = 30


@dataclass(frozen=True)
class CodingAgent:
    name: str
    folder: Path
    file: Path
    format: Format = field(default_factory=Json)
    section: str = "mcpServers"
    extras: Table = field(default_factory=dict)
    other_files: tuple[Path, ...] = ()
    """The tool merges these with `file`, so an entry may be in one of them."""

    @property
    def installed(self) -> bool:
        return any(map(os.path.exists, (self.folder, self.file))) or bool(shutil.which(self.name))

    def entry(self, server: WiredServer, existing: Table | None = None) -> Table:
        """Build the settings entry for `server`, keeping the user's additions and edited extras."""
        return self._pointed_at(server, existing or {}) | ({} if existing else self.extras)

    def server_in(self, entry: Any) -> WiredServer | None:
        """Return the server that the entry starts, or None if it is not in anet's format."""
        match self._launch_of(entry) if isinstance(entry, dict) else None:
            case ([str(program), "mcp"], {"ANET_DATA_DIR": str(folder)}) if program[:1] == "/":
                return WiredServer(Path(program), Path(folder))
        return None

    def _pointed_at(self, server: WiredServer, entry: Table) -> Table:
        env = entry.get("env", {}) | {"ANET_DATA_DIR": str(server.data_dir)}
        return entry | {"command": str(server.program), "args": ["mcp"], "env": env}

    def _launch_of(self, entry: Table) -> tuple[object, object]:
        args = entry.get("args")
        return isinstance(args, list) and [entry.get("command"), *args], entry.get("env")


class _Opencode(CodingAgent):
    def _pointed_at(self, server: WiredServer, entry: Table) -> Table:
        env = entry.get("environment", {}) | {"ANET_DATA_DIR": str(server.data_dir)}
        return entry | {"command": [str(server.program), "mcp"], "environment": env}

    def _launch_of(self, entry: Table) -> tuple[object, object]:
        return entry.get("command"), entry.get("environment")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def known_tools() -> dict[str, CodingAgent]:
    home = Path.home()
    claude = _folder("CLAUDE_CONFIG_DIR", home / ".claude")
    codex = _folder("CODEX_HOME", home / ".codex")
    opencode = _folder("XDG_CONFIG_HOME", home / ".config") / "opencode"
    hermes = _folder("HERMES_HOME", home / ".hermes")
    gemini = _folder("GEMINI_CLI_HOME", home) / ".gemini"
    tools = [
        CodingAgent(
            "claude",
            claude,
            _folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            extras={"type": "stdio"},
        ),
        CodingAgent(
            "codex",
            codex,
            codex / "config.toml",
            Toml(),
            "mcp_servers",
            {"tool_timeout_sec": _CALL_SECONDS, "startup_timeout_sec": _START_SECONDS},
        ),
        CodingAgent("cursor", home / ".cursor", home / ".cursor" / "mcp.json"),
        _Opencode(
            "opencode",
            opencode,
            opencode / "opencode.json",
            JsonWithComments(),
            section="mcp",
            extras={"type": "local", "enabled": True},
            other_files=(opencode / "opencode.jsonc", opencode / "config.json"),
        ),
        CodingAgent(
            "hermes",
            hermes,
            hermes / "config.yaml",
            Yaml(),
            "mcp_servers",
            {"timeout": _CALL_SECONDS, "connect_timeout": _START_SECONDS},
        ),
        CodingAgent("workbuddy", home / ".workbuddy", home / ".workbuddy" / "mcp.json"),
        CodingAgent(
            "gemini",
            gemini,
            gemini / "settings.json",
            JsonWithComments(),
            extras={"timeout": _CALL_SECONDS * 1000},
        ),
    ]
    return {tool.name: tool for tool in tools}
