"""`anet channel add`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.cli.support.common import NodeName, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_text
from anet_tui.cli.support.prompts import ask_secret
from anet_tui.client.client import Client
from channels.catalog import MCP, Kind, kind_named
from channels.control.client import ChannelClient
from channels.models import NewChannel, Pairing
from hub.protocol.base import build
from node.runtimes.catalog import RUNTIMES


@with_client
async def add(
    client: Client,
    kind: Annotated[str, typer.Argument(metavar="KIND", help="telegram, mcp, or a package's.")],
    node: NodeName,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="For mcp: the plugin.")
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="UID", help="Admit this user; repeatable.")
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="A Bot API server of your own.")
    ] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=VALUE]", help="For mcp: a variable, by default this shell's."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="By default, its kind.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="K=V", help="A setting of that kind.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Connect a bot to a node. The token comes from TELEGRAM_BOT_TOKEN, or is asked for."""
    given = [*(settings or []), *([] if api_url is None else [f"api_url={api_url}"])]
    chosen = kind_named(kind)
    if chosen is not MCP and (command or env):
        raise typer.BadParameter("Only the kind mcp takes a command and --env.")
    plugin = _plugin_settings(command or [], env or []) if chosen is MCP else {}
    runtime = RUNTIMES.get((await client.hub.node(node)).runtime or "")  # Before any secret.
    new = {"kind": kind, "node": node, "name": name, "allow": allow or []}
    status = await ChannelClient(client.daemon).add(
        build(NewChannel, settings=plugin | _settings(chosen, given), **new)
    )
    if as_json:
        return print_json(status)
    note(f"The channel {status.name} runs: {status.bot} talks to {status.node}.")
    if not (status.can_write or (runtime and runtime.has_tools)):
        note(f"{status.node} takes no tools, so it will hear that channel but cannot answer there.")
    return print_pairing(status.bot, status.pairing) if status.pairing else None


def print_pairing(bot: str, pairing: Pairing) -> None:
    note(f"To become its owner, send this code to {bot} within an hour:")
    print_text(pairing.code)
    if pairing.link:
        note(f"Or open {pairing.link}")


def _plugin_settings(command: list[str], env: list[str]) -> dict[str, str]:
    """Build a plugin's settings with this shell's folder and PATH, which the daemon lacks."""
    if not command:
        raise typer.BadParameter("Give the plugin's command after `--`.")
    if any("=" not in variable and variable not in os.environ for variable in env):
        # The name stays out of the message: it may be a key that was pasted in its place.
        raise typer.BadParameter("An --env without a value must name a variable that is set.")
    variables = [v if "=" in v else f"{v}={os.environ[v]}" for v in env]
    return {
        "command": shlex.join(command),
        "workdir": str(Path.cwd()),
        "env": shlex.join([f"PATH={os.environ.get('PATH', os.defpath)}", *variables]),
    }


def _settings(kind: Kind, given: list[str]) -> dict[str, str]:
    settings = {name: value for name, _, value in (pair.partition("=") for pair in given)}
    public = [setting.name for setting in kind.settings if not setting.secret]
    for name, value in settings.items():
        if name not in public:
            raise typer.BadParameter(f"Only these can be set: {', '.join(public) or 'nothing'}.")
        if not value.strip():  # An unset shell variable must not mean the default server.
            raise typer.BadParameter(f"{name} is empty; give it a value, or leave it out.")
    for setting in kind.settings:
        if setting.secret:
            secret = os.environ.get(setting.variable or "")
            if secret or setting.required:
                settings[setting.name] = secret or ask_secret(setting.label)
    return settings
