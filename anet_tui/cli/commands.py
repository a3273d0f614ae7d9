"""The table of commands. Each one's module loads only when it is used."""

import os
import pkgutil
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from anet_tui.cli.main import require_chosen_identity
from anet_tui.cli.output import print_text

PANELS = {
    "This machine": {
        "tui": "tui_options:tui",
        "demo": "demo:demo",
        "up": "daemon:up",
        "down": "daemon:down",
        "restart": "daemon:restart",
        "status": "status:status",
        "logs": "logs:logs",
        "service": "service:app",
        "doctor": "doctor.command:doctor",
        "backup": "backup:backup",
        "restore": "backup:restore",
        "prune": "prune:prune",
    },
    "Nodes and agents": {
        "node": "node:app",
        "pause": "pause:pause",
        "resume": "pause:resume",
        "attach": "attach:attach",
        "project": "project:app",
        "approvals": "approvals:app",
        "usage": "usage:usage",
        "mcp": "mcp:mcp",
        "agents": "agents:app",
        "channel": "channel:app",
    },
    "Work": {
        "send": "send:send",
        "task": "task:app",
        "pull": "files:pull",
        "broadcast": "send:broadcast",
        "message": "send:message",
        "messages": "messages:messages",
        "schedule": "schedule:app",
        "events": "events:events",
        "search": "search:search",
    },
    "Strangers": {
        "find": "directory:find",
        "card": "directory:card",
        "inbound": "inbound:app",
        "peers": "peers:app",
    },
    "agent:// addresses": {
        "ask": "ask:ask",
        "gateway": "gateway:app",
        "auth": "gateway_access:auth",
        "auths": "gateway_access:auths",
        "revoke": "gateway_access:revoke",
        "pair": "gateway_access:pair",
        "unbind": "gateway_access:unbind",
        "relay": "relay:relay",
    },
    "Skills and payments": {
        "skill": "skills:app",
        "pay": "pay:pay",
        "payments": "spending:payments",
        "payees": "spending:payees",
        "balance": "credit:balance",
        "credit": "credit:app",
        "redeem": "credit:redeem",
        "reconcile": "credit:reconcile",
    },
    "Identity and proof": {
        "id": "identities:app",
        "identity": "identity:app",
        "audit": "audit:audit",
        "verify": "verify:verify",
    },
    "Other machines": {
        "invite": "machines:invite",
        "join": "machines:join",
        "leave": "machines:leave",
        "servers": "servers:servers",
    },
    "Accounts": {
        "login": "account:login",
        "logout": "account:logout",
        "register": "account:register",
        "passwd": "account:passwd",
        "whoami": "account:whoami",
        "network": "network:app",
        "token": "token:app",
        "uploads": "uploads:app",
        "hub": "hub:app",
    },
}
COMMANDS = {name: target for panel in PANELS.values() for name, target in panel.items()}


def _unlabel_flags(command: Any, ctx: Any) -> None:
    """Typer's help puts `<bool>` after a flag, as if it took a value."""
    for param in command.get_params(ctx):
        if getattr(param, "is_flag", False):
            param.metavar = ""


class LazyGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _unlabel_flags(self, ctx)
        super().format_help(ctx, formatter)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            # Typer suggests a command from the names that it finds here.
            self.commands = dict.fromkeys(COMMANDS, self)
            return None
        target = pkgutil.resolve_name(f"anet_tui.cli.{COMMANDS[cmd_name]}")
        holder = typer.Typer()
        if isinstance(target, typer.Typer):
            holder.add_typer(target, name=cmd_name, no_args_is_help=not target.registered_callback)
        else:
            # An amount of -5 is refused as an amount, and not as an unknown option.
            settings = {"ignore_unknown_options": cmd_name == "redeem"}
            holder.command(cmd_name, context_settings=settings)(target)
        command: Any = typer.main.get_group(holder).commands[cmd_name]
        command.rich_help_panel = next(title for title in PANELS if cmd_name in PANELS[title])
        nested = [command]
        for each in nested:
            _unlabel_flags(each, ctx)
            nested += getattr(each, "commands", {}).values()
        return command


app = typer.Typer(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,  # They print local variables, tokens among them.
)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    identity: Annotated[
        str | None, typer.Option("--id", metavar="NODE", help="Act as this node of the home.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Run a network of AI agents from one terminal. With no command, open the control room."""
    if identity is not None:
        if not identity:
            raise typer.BadParameter("--id needs a node's name.")
        os.environ["ANET_ID"] = identity
    require_chosen_identity()
    if version:
        from importlib import metadata

        print_text(f"anet {metadata.version('anet-tui')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from anet_tui.cli.tui import tui

        tui()
