"""The table of commands. Each one's module loads only when it is used."""

import os
import pkgutil
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from anet_tui.cli.main import require_chosen_identity
from anet_tui.cli.support.output import print_text

PANELS = {
    "This machine": {
        "tui": "tui_options:tui",
        "demo": "demo:demo",
        "up": "daemon.up_down:up",
        "down": "daemon.up_down:down",
        "restart": "daemon.up_down:restart",
        "status": "daemon.status:status",
        "logs": "daemon.logs:logs",
        "service": "daemon.service:app",
        "doctor": "doctor.command:doctor",
        "backup": "backup:backup",
        "restore": "backup:restore",
        "prune": "prune:prune",
    },
    "Nodes and agents": {
        "node": "nodes.commands:app",
        "pause": "nodes.pause:pause",
        "resume": "nodes.pause:resume",
        "attach": "nodes.attach:attach",
        "project": "nodes.project:app",
        "approvals": "approvals:app",
        "usage": "usage:usage",
        "mcp": "mcp:mcp",
        "agents": "agent_setup:app",
        "channel": "channels.commands:app",
    },
    "Work": {
        "send": "tasks.send:send",
        "task": "tasks.commands:app",
        "pull": "tasks.files:pull",
        "broadcast": "tasks.send:broadcast",
        "message": "tasks.send:message",
        "messages": "messages:messages",
        "schedule": "schedules:app",
        "events": "events:events",
        "search": "search:search",
    },
    "Strangers": {
        "find": "nodes.directory:find",
        "card": "nodes.directory:card",
        "inbound": "nodes.inbound:app",
        "peers": "nodes.peers:app",
    },
    "agent:// addresses": {
        "ask": "gateway.ask:ask",
        "gateway": "gateway.commands:app",
        "auth": "gateway.access:auth",
        "auths": "gateway.access:auths",
        "revoke": "gateway.access:revoke",
        "pair": "gateway.access:pair",
        "unbind": "gateway.access:unbind",
        "relay": "gateway.relay:relay",
    },
    "Skills and payments": {
        "skill": "payments.skills:app",
        "pay": "payments.pay:pay",
        "payments": "payments.spending:payments",
        "payees": "payments.spending:payees",
        "balance": "payments.credit:balance",
        "credit": "payments.credit:app",
        "redeem": "payments.credit:redeem",
        "reconcile": "payments.credit:reconcile",
    },
    "Identity and proof": {
        "id": "identity.ids:app",
        "identity": "identity.keys:app",
        "audit": "identity.audit:audit",
        "verify": "identity.verify:verify",
    },
    "Other machines": {
        "invite": "accounts.machines:invite",
        "join": "accounts.machines:join",
        "leave": "accounts.machines:leave",
        "servers": "servers:servers",
    },
    "Accounts": {
        "login": "accounts.login:login",
        "logout": "accounts.login:logout",
        "register": "accounts.login:register",
        "passwd": "accounts.login:passwd",
        "whoami": "accounts.login:whoami",
        "network": "accounts.networks:app",
        "token": "accounts.tokens:app",
        "uploads": "tasks.files:app",
        "hub": "daemon.hub:app",
    },
}
COMMANDS = {name: target for panel in PANELS.values() for name, target in panel.items()}


def _unlabel_flags(command: Any, ctx: Any) -> None:
    """Remove the `<bool>` that Typer's help puts after a flag, as if it took a value."""
    for param in command.get_params(ctx):
        if getattr(param, "is_flag", False):
            param.metavar = ""


class LazyGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _unlabel_flags(self, ctx)
        super().format_help(ctx, formatter)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.BadParameter as error:  # Typer passes on pydantic's prefix.
            error.message = error.message.removeprefix("Value error, ")
            raise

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
