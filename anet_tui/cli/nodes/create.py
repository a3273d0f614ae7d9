"""`anet node create`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from pydantic import Field

from anet_tui.cli.support.common import Yes, print_model, with_client
from anet_tui.cli.support.output import AsJson, note
from anet_tui.cli.support.prompts import ask_secret, confirm_as_operator
from anet_tui.client.client import Client
from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from node.config.models import EnvRef, McpServer, ServerName
from node.files import read_model
from node.runtimes.catalog import RUNTIMES
from node.runtimes.providers import KEY_VARIABLE, PROVIDERS, provider_named

_AGENT, _CAPS = "The agent", "Caps on one run"


class _McpFile(Model):
    servers: dict[ServerName, McpServer] = Field(alias="mcpServers")


@with_client
async def create(
    client: Client,
    name: Annotated[str, typer.Argument(help="The node's alias.")],
    runtime: Annotated[
        str, typer.Option(help=f"One of {', '.join(RUNTIMES)}.", autocompletion=lambda: [*RUNTIMES])
    ],
    command: Annotated[
        list[str] | None, typer.Argument(help="After `--`: the program and its arguments.")
    ] = None,
    workdir: Annotated[
        Path | None, typer.Option(help="Where the agent works; by default, here.")
    ] = None,
    worktree: Annotated[
        bool, typer.Option("--worktree", help="Give it its own git worktree of that repository.")
    ] = False,
    concurrency: Annotated[int | None, typer.Option(help="Tasks at once; by default 1.")] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(metavar="K=V", help="For the agent. A bare K copies it from this shell."),
    ] = None,
    model: Annotated[str | None, typer.Option(help="Its model.", rich_help_panel=_AGENT)] = None,
    resume: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="Adopt this conversation of Claude Code or Codex.",
            rich_help_panel=_AGENT,
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            help="The endpoint for `openai`, or the agent for `a2a` and `agent-url`.",
            rich_help_panel=_AGENT,
        ),
    ] = None,
    provider: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(PROVIDERS)}.", rich_help_panel=_AGENT)
    ] = None,
    key_env: Annotated[
        str | None,
        typer.Option(
            metavar="VAR",
            help="Holds the provider's key; else it is asked for.",
            rich_help_panel=_AGENT,
        ),
    ] = None,
    my_setup: Annotated[
        bool,
        typer.Option(
            "--my-setup",
            help="Use your instruction files, rules, MCP servers and SSH agent.",
            rich_help_panel=_AGENT,
        ),
    ] = False,
    system_prompt: Annotated[
        str | None, typer.Option(help="Added to the agent's own.", rich_help_panel=_AGENT)
    ] = None,
    mcp_config: Annotated[
        Path | None,
        typer.Option(help="More MCP servers, in the form of `.mcp.json`.", rich_help_panel=_AGENT),
    ] = None,
    allow_tool: Annotated[
        list[str] | None,
        typer.Option(help="A tool that it may use unasked.", rich_help_panel=_AGENT),
    ] = None,
    skip_permissions: Annotated[
        bool,
        typer.Option(
            "--skip-permissions", help="Let it do anything unasked.", rich_help_panel=_AGENT
        ),
    ] = False,
    turn_timeout: Annotated[
        float | None, typer.Option(help="Seconds; by default 4 hours.", rich_help_panel=_CAPS)
    ] = None,
    max_turns: Annotated[
        int | None, typer.Option(help="Model calls; by default 1,000.", rich_help_panel=_CAPS)
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(help="By default 100 million.", rich_help_panel=_CAPS)
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(help="Dollars; by default 100.", rich_help_panel=_CAPS)
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Create a node on this machine and start it."""
    if key_env and not provider:
        raise typer.BadParameter("--key-env goes with --provider; for other keys use --env NAME.")
    if skip_permissions:
        confirm_as_operator(f"Let {name} run any command and edit any file without asking?", yes)
    variables: dict[str, str | EnvRef] = dict(map(_variable, env or []))
    secrets = {}
    if provider and KEY_VARIABLE not in variables:
        label = provider_named(provider).label
        key = _from_shell(key_env, "--key-env") if key_env else ask_secret(f"{label} API key")
        reference = key_env or KEY_VARIABLE
        variables[KEY_VARIABLE], secrets[reference] = EnvRef(variable=reference), key.strip()
    optional = {
        "command": command,
        "model": model,
        "resume": resume,
        "url": url,
        "provider": provider,
        "workdir": workdir,
        "concurrency": concurrency,
        "system_prompt": system_prompt,
        "mcp_servers": read_model(mcp_config, _McpFile).servers if mcp_config else None,
        "allowed_tools": allow_tool,
        "turn_timeout": turn_timeout,
        "max_turns": max_turns,
        "max_tokens": max_tokens,
        "max_cost": max_cost,
    }
    node = await client.create_node(
        alias=name,
        runtime=runtime,
        env=variables,
        secrets=secrets,
        worktree=worktree,
        my_setup=my_setup,
        skip_permissions=skip_permissions,
        **{option: value for option, value in optional.items() if value is not None},
    )
    note(f"{node.alias} is ready, working in {node.workdir}; try `anet send {node.alias} TEXT`.")
    if resume:
        note("Your first task goes on in that conversation; close it wherever it is still open.")
    if runtime in RUNTIMES and RUNTIMES[runtime].has_tools and not my_setup:
        note("It loads none of your instruction files, rules or MCP servers; --my-setup would.")
    if max_cost and runtime in RUNTIMES and RUNTIMES[runtime].reports_no_cost:
        note("It reports no dollars, so --max-cost will never stop it; --max-tokens would.")
    if as_json:
        print_model(node)


def _variable(assignment: str) -> tuple[str, str]:
    name, has_value, value = assignment.partition("=")
    return name, value if has_value else _from_shell(name, "An --env without a value")


def _from_shell(name: str, option: str) -> str:
    if name not in os.environ:
        # The name stays out of the message: it may be a key that was pasted in its place.
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{option} names a variable that this shell does not have; export it first.",
        )
    return os.environ[name]
