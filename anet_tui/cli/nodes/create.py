"""`anet node create`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import Field

from anet_tui.cli.support.common import Yes, given, with_client
from anet_tui.cli.support.output import AsJson, note, print_json
from anet_tui.cli.support.prompts import ask_secret, confirm_as_operator
from anet_tui.client.client import Client
from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from node.config.models import EnvRef, McpServer, ServerName
from node.home_files import read_model
from node.runtimes.catalog import RUNTIMES
from node.runtimes.providers import KEY_VARIABLE, PROVIDERS, provider_named

_agent = partial(typer.Option, rich_help_panel="The agent")
_cap = partial(typer.Option, rich_help_panel="Caps on one run")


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
    model: Annotated[str | None, _agent(help="Its model.")] = None,
    resume: Annotated[
        str | None, _agent(metavar="ID", help="Adopt this conversation of Claude Code or Codex.")
    ] = None,
    url: Annotated[
        str | None,
        _agent(help="The endpoint for `openai`, or the agent for `a2a` and `agent-url`."),
    ] = None,
    provider: Annotated[str | None, _agent(help=f"One of {', '.join(PROVIDERS)}.")] = None,
    key_env: Annotated[
        str | None, _agent(metavar="VAR", help="Holds the provider's key; else it is asked for.")
    ] = None,
    my_setup: Annotated[
        bool,
        _agent("--my-setup", help="Use your instruction files, rules, MCP servers and SSH agent."),
    ] = False,
    system_prompt: Annotated[str | None, _agent(help="Added to the agent's own.")] = None,
    mcp_config: Annotated[
        Path | None, _agent(help="More MCP servers, in the form of `.mcp.json`.")
    ] = None,
    allow_tool: Annotated[list[str] | None, _agent(help="A tool that it may use unasked.")] = None,
    skip_permissions: Annotated[
        bool, _agent("--skip-permissions", help="Let it do anything unasked.")
    ] = False,
    turn_timeout: Annotated[float | None, _cap(help="Seconds; by default 4 hours.")] = None,
    max_turns: Annotated[int | None, _cap(help="Model calls; by default 1,000.")] = None,
    max_tokens: Annotated[int | None, _cap(help="By default 100 million.")] = None,
    max_cost: Annotated[float | None, _cap(help="Dollars; by default 100.")] = None,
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
    settings = given(
        alias=name,
        runtime=runtime,
        env=variables,
        secrets=secrets,
        worktree=worktree,
        my_setup=my_setup,
        skip_permissions=skip_permissions,
        command=command,
        model=model,
        resume=resume,
        url=url,
        provider=provider,
        workdir=workdir,
        concurrency=concurrency,
        system_prompt=system_prompt,
        mcp_servers=read_model(mcp_config, _McpFile).servers if mcp_config else None,
        allowed_tools=allow_tool,
        turn_timeout=turn_timeout,
        max_turns=max_turns,
        max_tokens=max_tokens,
        max_cost=max_cost,
    )
    node = await client.create_node(**settings)
    note(f"{node.alias} is ready, working in {node.workdir}; try `anet send {node.alias} TEXT`.")
    if resume:
        note("Your first task goes on in that conversation; close it wherever it is still open.")
    if runtime in RUNTIMES and RUNTIMES[runtime].has_tools and not my_setup:
        note("It loads none of your instruction files, rules or MCP servers; --my-setup would.")
    if max_cost and runtime in RUNTIMES and RUNTIMES[runtime].reports_no_cost:
        note("It reports no dollars, so --max-cost will never stop it; --max-tokens would.")
    if as_json:
        print_json(node)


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
