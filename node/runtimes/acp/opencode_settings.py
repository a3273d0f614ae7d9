"""Configure opencode for a node: settings laid over the user's, and a shell that asks first."""

import json
import re
import shlex
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import json5

from hub.protocol.errors import AnetError, Reason
from node.config.models import HUB_SERVER, NodeConfig
from node.runtimes.support.json_lines import Json
from node.runtimes.support.wired_server import wired_among

CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"

_ISOLATION = {
    "OPENCODE_PURE": "1",  # No plugins, which are its hooks.
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "OPENCODE_DISABLE_CLAUDE_CODE": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
}
_UNASKED = {
    "*": "ask",
    "read": {"*": "allow", "*.env": "ask", "*.env.*": "ask"},
    **dict.fromkeys(("glob", "grep", "list", "todowrite"), "allow"),
}
# Neither a subagent's requests nor a question would reach anet, and the turn would hang.
_UNANSWERABLE = {"task": "deny", "question": "deny"}
_ALLOWED_TOOL = re.compile(r"([\w*-]+)(?:\((.+)\))?")
_SCRIPT = """\
#!/bin/sh
passes={passes}
[ -e "$passes/.any" ] && exec {shell} "$@"
for command; do :; done
for pass in "$passes"/*; do
  if [ "$(cat "$pass" 2>/dev/null; echo .)" = "$command." ] && rm "$pass" 2>/dev/null; then
    exec {shell} "$@"
  fi
done
echo 'Not run, because the operator was not asked. Put "true; " before it to ask.' >&2
exit 126
"""


def environment(
    config: NodeConfig, env: Mapping[str, str], private: Path, shell: Path
) -> dict[str, str]:
    overlay: Json = {
        "agent": {"title": {"disable": True}},  # It would cost a model call that nobody sees.
        "experimental": {"continue_loop_on_deny": True, "mcp_timeout": 120_000},
        "shell": str(shell),
        "share": "disabled",
        "autoupdate": False,
    }
    if config.system_prompt:
        (instructions := private / "instructions.md").write_text(config.system_prompt, "utf-8")
        overlay["instructions"] = [str(instructions)]
    servers = _users_servers(env)
    off = wired_among(servers) if config.my_setup else servers
    overlay["mcp"] = {name: {"enabled": False} for name in off}
    return {**({} if config.my_setup else _ISOLATION), **env, CONFIG_VARIABLE: json.dumps(overlay)}


def rules(config: NodeConfig, users: Json) -> list[Json]:
    """Build permission rules; the last match wins. opencode's defaults allow nearly everything."""
    # A server called hub_x has tools that look like the hub's.
    others = {*config.mcp_servers, *(users.get("mcp") or {})}
    lookalikes = sorted(name for name in others if name.startswith(f"{HUB_SERVER}_"))
    return [
        *_listed(_UNASKED),
        *_listed((users.get("permission") or {}) if config.my_setup else {}),
        *_listed({f"{HUB_SERVER}_*": "allow"} | {f"{name}_*": "ask" for name in lookalikes}),
        *allowed(config.allowed_tools),
        *_listed(_UNANSWERABLE),
    ]


def allows_commands(rules: list[Json]) -> bool:
    return any(r["action"] == "allow" and fnmatchcase("bash", r["permission"]) for r in rules)


def allowed(tools: Iterable[str]) -> Iterator[Json]:
    for tool in tools:
        if not (match := _ALLOWED_TOOL.fullmatch(tool)):
            raise AnetError(
                Reason.BAD_CONFIG,
                f"opencode cannot read the allowed tool {tool!r}; "
                "write a name with or without a pattern, such as `edit` or `bash(git diff *)`.",
            )
        yield from _listed({match[1]: {match[2] or "*": "allow"}})


def _listed(permissions: Json) -> Iterator[Json]:
    for name, given in permissions.items():
        for pattern, action in ({"*": given} if isinstance(given, str) else given).items():
            yield {"permission": name, "pattern": pattern, "action": action}


def _users_servers(env: Mapping[str, str]) -> Json:
    """Read the MCP servers in the user's opencode config. They can be disabled only by name."""
    home = Path(env.get("HOME") or Path.home())
    folders = [
        Path(env.get("XDG_CONFIG_HOME") or home / ".config") / "opencode",
        home / ".opencode",
    ]
    servers: Json = {}
    for folder in folders:
        for path in (folder / name for name in ("config.json", "opencode.json", "opencode.jsonc")):
            try:
                if path.is_file() and '"mcp"' in (text := path.read_text("utf-8")):
                    servers.update(json5.loads(text).get("mcp") or {})
            except (OSError, ValueError) as error:
                raise AnetError(
                    Reason.BAD_CONFIG, f"{path} cannot be read ({error}); correct it, then retry."
                ) from None
    return servers


class GatedShell:
    def __init__(self, private: Path, env: Mapping[str, str]) -> None:
        shell = env.get("SHELL", "")
        if Path(shell).name not in ("bash", "zsh"):
            shell = shutil.which("bash", path=env.get("PATH")) or "/bin/sh"
        self._passes = private / "passes"
        self._passes.mkdir()
        self.path = private / Path(shell).name  # opencode tells the kind of shell by its name.
        quoted = {"passes": shlex.quote(str(self._passes)), "shell": shlex.quote(shell)}
        self.path.write_text(_SCRIPT.format(**quoted), "utf-8")
        self.path.chmod(0o700)

    def allow_once(self, command: str) -> None:
        (self._passes / uuid.uuid4().hex).write_bytes(command.encode())

    def allow_any(self) -> None:
        (self._passes / ".any").touch()
