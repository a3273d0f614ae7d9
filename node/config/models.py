"""A node's definition, as kept in its `config.json`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from hub.protocol.base import Model, Name
from hub.protocol.errors import AnetError, Reason
from node.home_files import FullPath
from node.runtimes.command.options import CliOptions

HUB_SERVER = "hub"
"""The name under which an agent knows the hub's own MCP server."""

Argument = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
ServerName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class EnvRef(Model):
    """A reference to a variable in the node's `.env` or in the daemon's environment."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    variable: VariableName = Field(alias="_envRef")


class McpServer(Model):
    """An MCP server in `.mcp.json` format: a program to start, or a Streamable HTTP URL."""

    command: Argument | None = None
    args: list[Argument] = []
    env: dict[VariableName, Argument] = Field({}, repr=False)
    url: Argument | None = None
    headers: dict[str, Argument] = Field({}, repr=False)

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        return self


class NodeSettings(Model):
    """The settings that a user chooses for a node."""

    runtime: Name
    model: Name | None = None
    provider: Name | None = Field(None, description="An Anthropic-compatible vendor's preset.")
    command: list[Argument] = Field([], description="The program and its arguments.")
    url: str | None = Field(None, description="The endpoint of the `openai` runtime.")
    cli: CliOptions | None = Field(None, description="From an imported `aginx.toml`.")
    env: dict[VariableName, Argument | EnvRef] = Field({}, repr=False)
    concurrency: int = Field(1, ge=1, le=256)

    system_prompt: Argument | None = Field(None, description="Added to the agent's own.")
    my_setup: bool = Field(False, description="Load the user's instructions, rules and servers.")
    mcp_servers: dict[ServerName, McpServer] = {}
    allowed_tools: list[Argument] = Field(
        [], description="Used unasked, in the agent's own syntax."
    )
    skip_permissions: bool = False

    # Each of these bounds one run.
    turn_timeout: float = Field(4 * 3600, gt=0, description="Seconds awake.")
    max_turns: int = Field(1_000, ge=1, description="Calls of the model.")
    max_tokens: int = Field(100_000_000, ge=1, description="In and out, cached ones included.")
    max_cost: float = Field(100, gt=0, le=1e9, description="Dollars, if the agent reports them.")

    @property
    def variables(self) -> dict[str, str]:
        """The resolved entries of `env`. In a runtime's config, all entries are resolved."""
        return {name: value for name, value in self.env.items() if isinstance(value, str)}


class Worktree(Model):
    repository: Path
    path: Path
    git_dir: Path
    branch: str


class NodeConfig(NodeSettings):
    # Keys that this version does not know survive a rewrite.
    model_config = ConfigDict(extra="allow")

    workdir: FullPath
    worktree: Worktree | None = None

    def resolved(self, secrets: Mapping[str, str]) -> Self:
        """Return a copy in which each `_envRef` is replaced by its value."""
        known = {**os.environ, **secrets}
        env = dict(self.env)
        for name, value in self.env.items():
            if isinstance(value, EnvRef):
                if value.variable not in known:
                    raise AnetError(
                        Reason.BAD_CONFIG,
                        f"{name} refers to the variable {value.variable}, which is not set; "
                        "put it in the `.env` beside the node's config.json, and try again.",
                    )
                env[name] = known[value.variable]
        return self.model_copy(update={"env": env})


class NodeDraft(NodeSettings):
    """A request to create a node, with context from the user's shell that the daemon lacks."""

    alias: str
    workdir: Path | None = None
    worktree: bool = False
    resume: Name | None = Field(None, description="The agent's id of a conversation to adopt.")
    cwd: Path
    search_path: str = Field(description="The creator's PATH, on which programs are looked up.")
    secrets: dict[VariableName, Argument] = Field({}, repr=False, description="For its `.env`.")
