"""Convert a CommHub node file and its `.env` to node settings."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue
from pydantic.alias_generators import to_camel

from hub.protocol.base import Model, Name, check_alias
from node.config.models import Argument, EnvRef, VariableName
from node.home_files import read_model, read_variables
from node.project.locations import project_of

_DEFAULT_RUNTIME = "claude-agent-sdk"
_TOKENS = ("ANET_TOKEN", "TELEGRAM_BOT_TOKEN")
_COMMHUB_VARIABLES = ("ALIAS", "RUNTIME", "MODEL", "LOG_LEVEL")
_COMMHUB_PREFIXES = ("COMMHUB_", "ANET_", "CLAUDE_TIMEOUT_MS", "CLAUDE_MAX_RETRIES")


def _listed(tools: Any) -> Any:
    return [t.strip() for t in tools.split(",") if t.strip()] if isinstance(tools, str) else tools


class _Part(Model):
    model_config = ConfigDict(extra="allow", alias_generator=to_camel, allow_inf_nan=False)

    def unknown(self) -> list[str]:
        return [key for key, value in (self.model_extra or {}).items() if value not in (None, [])]


class _Flags(_Part):
    """The `flags` object of a node file. A numeric limit of 0 means that none is set."""

    dangerously_skip_permissions: bool | None = None
    max_turns: int | None = Field(None, ge=0)
    max_budget_usd: float | None = Field(None, ge=0)
    claude_timeout_ms: float | None = Field(None, ge=0)


class _NodeFile(_Part):
    alias: str | None = None
    node_name: str | None = Field(None, alias="node_name")
    runtime: Name | None = None
    model: str | None = None
    command: list[Argument] | None = None
    url: str | None = None
    tools: Annotated[list[Argument] | None, BeforeValidator(_listed)] = None
    system_prompt: Argument | None = None
    env: dict[VariableName, Argument | EnvRef] | None = None
    flags: _Flags | None = None


@dataclass(frozen=True)
class ProjectNode:
    file: Path
    alias: str
    settings: dict[str, JsonValue] = field(repr=False)
    """Fields of `NodeDraft`, with each variable under a key of its own: `env.NAME`."""
    secrets: dict[str, str] = field(repr=False)
    """The values of its references, as far as they are set."""
    from_shell: set[str]
    left_out: list[str]
    notes: list[str] = field(default_factory=list)
    skipping_flags: list[str] = field(default_factory=list)
    """Those in its command line that let the program act without asking."""


def read_node(file: Path) -> ProjectNode:
    stated = read_model(file, _NodeFile)
    flags, dotenv = stated.flags or _Flags(), read_variables(file.with_name(".env"))
    left_out = [*stated.unknown(), *(f"flags.{key}" for key in flags.unknown())]
    tools = stated.tools
    if tools == ["all"]:  # It says which tools exist, and here a listed tool runs unasked.
        tools = None
        left_out.append("tools")
    settings: dict[str, Any] = {
        "workdir": str(project_of(file)),
        "runtime": stated.runtime or _DEFAULT_RUNTIME,
        "model": stated.model,
        "command": stated.command,
        "url": stated.url,
        "system_prompt": stated.system_prompt,
        "allowed_tools": tools,
        "skip_permissions": flags.dangerously_skip_permissions,
        "max_turns": flags.max_turns,
        "max_cost": flags.max_budget_usd,
        "turn_timeout": (flags.claude_timeout_ms or 0) / 1000,
    }
    settings = {name: value for name, value in settings.items() if value}

    env = dict(stated.env or {})
    named = {value.variable for value in env.values() if isinstance(value, EnvRef)}
    # CommHub hands an agent all of its `.env`, referred to or not.
    env |= {name: EnvRef(variable=name) for name in dotenv if name not in named | env.keys()}
    secrets, from_shell = {}, set()
    for name, value in env.items():
        variable = value.variable if isinstance(value, EnvRef) else name
        if _is_not_for_agents(name) or is_token(variable):
            left_out.append(f"env.{name}")
        elif isinstance(value, str):
            settings[f"env.{name}"] = value
        else:
            settings[f"env.{name}"] = value.model_dump()
            if variable in named and variable in os.environ:
                secrets[variable] = os.environ[variable]
                from_shell.add(variable)
            elif variable in dotenv:
                secrets[variable] = dotenv[variable]
    alias = check_alias(stated.alias or stated.node_name or file.parent.name)
    return ProjectNode(file, alias, settings, secrets, from_shell, left_out)


def is_token(variable: str) -> bool:
    return variable in _TOKENS or variable.startswith("COMMHUB_")


def _is_not_for_agents(name: str) -> bool:
    return is_token(name) or name in _COMMHUB_VARIABLES or name.startswith(_COMMHUB_PREFIXES)
