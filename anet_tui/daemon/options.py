"""The control socket's routes that check and change the options of a node, or of the hub."""

import asyncio
from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Depends, Request

from anet_tui.client.options import WHOLE, Option, Options, OptionsChange, changed, options_of
from anet_tui.daemon.certificates import own_tls
from anet_tui.daemon.sockets import hub_socket
from anet_tui.daemon.tls_default import require_no_plain_address
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.base import M
from hub.protocol.errors import AnetError, Reason
from node.config.definition import prepare
from node.config.models import NodeConfig
from node.fleet import Fleet
from node.home import Home
from node.home_files import write_model
from node.local_address import is_loopback
from node.runtimes.catalog import RUNTIMES

Guard = Callable[[Request], Awaitable[None]]

ABOUT_HUB = {
    "host": "The address to listen on. 0.0.0.0 lets other machines in.",
    "port": "The port to listen on. Machines that have joined know the old one.",
    "public_url": "The address that other machines use, if it differs, as behind a proxy.",
    "tls": "Encrypt connections, with a certificate of the hub's own unless one is given.",
    "tls_cert": "A PEM certificate, by its full path.",
    "tls_key": "Its unencrypted key, unless that is in the same file.",
    "trusted_proxies": "Addresses or ranges whose forwarding headers count, with spaces between.",
    "open_registration": "Whether anyone who reaches the hub may make an account, with no invite.",
    "max_depth": "How many times a task may be handed on.",
    "max_runs": "The most runs under one root task.",
}
_ABOUT_NODE = {
    "model": "Empty leaves the choice to the agent.",
    "command": "The program and its arguments, quoted as in a shell.",
    "concurrency": "How many tasks it works on at once.",
    "allowed_tools": "Tools used unasked, in the agent's own syntax, quoted as in a shell.",
    "skip_permissions": "Let the agent run and edit anything without asking you.",
    "turn_timeout": "The longest run, in seconds awake.",
    "max_turns": "The most calls of the model in one run.",
    "max_tokens": "The most tokens in one run: in and out, cached ones included.",
    "max_cost": "The most dollars in one run, if the agent reports them.",
    "workdir": "The folder that it works in, by its full path.",
}


def options_routes(fleet: Fleet, operator: Guard, hub_operator: Guard) -> APIRouter:
    router = APIRouter(dependencies=[Depends(operator)])

    @router.post("/nodes/options")
    async def of_node(change: OptionsChange) -> Options:
        return await _node_options(fleet, change)

    @router.post("/hub/options", dependencies=[Depends(hub_operator)])
    async def of_hub(change: OptionsChange) -> Options:
        return await _hub_options(fleet.home, change)

    return router


async def _node_options(fleet: Fleet, change: OptionsChange) -> Options:
    """Check a change to a node's options, and save it if asked. It applies after a restart."""
    async with fleet.changing:
        folder = fleet.find(change.node or "").folder
        config = folder.config()

        def check(config: NodeConfig) -> None:
            prepare(fleet.home, config.resolved(folder.secrets()))

        options = options_of(config, _ABOUT_NODE, _hidden_options(config))
        new, problems = await asyncio.to_thread(_checked_change, config, options, change, check)
        if change.save and not problems:
            await asyncio.to_thread(write_model, folder.config_file, new)
    unasked = "The agent will run and edit anything without asking you."
    return Options(
        options=options, problems=problems, warning=unasked if new.skip_permissions else None
    )


async def _hub_options(home: Home, change: OptionsChange) -> Options:
    """Check a change to the hub's options, and save it if asked.

    It applies at the daemon's next start, so a change that would prevent that start is refused.
    """
    if remote := HomeConfig.read(home).remote_hub:
        raise AnetError(Reason.WRONG_STATE, f"The hub runs at {remote}; do this on that machine.")
    server = ServerConfig.read(home)

    def check(new: ServerConfig) -> None:
        if change.typed.keys() & {"host", "public_url"} and "tls" not in change.typed:
            require_no_plain_address(new)
        if new.tls_cert:
            own_tls(home, new)
        if change.save and (new.host, new.port) != (server.host, server.port):
            hub_socket(new.host, 0 if new.port == server.port else new.port).close()

    options = options_of(server, ABOUT_HUB, ServerConfig.model_fields.keys() - ABOUT_HUB.keys())
    new, problems = await asyncio.to_thread(_checked_change, server, options, change, check)
    if change.typed.get("tls", "").strip():
        new = new.model_copy(update={"plain_http": not (new.tls or is_loopback(new.host))})
    if change.save and not problems:
        await asyncio.to_thread(new.write, home)
    return Options(options=options, problems=problems, warning=_about_tls(new))


def _about_tls(server: ServerConfig) -> str | None:
    if server.tls_undecided:
        return "Off loopback, TLS comes on at the next start, unless machines have joined without."
    if server.tls or is_loopback(server.host):
        return None
    return "Without TLS, tokens and tasks will cross the network in the clear."


def _checked_change(
    settings: M, options: list[Option], change: OptionsChange, check: Callable[[M], None]
) -> tuple[M, dict[str, str]]:
    if unknown := change.typed.keys() - {option.name for option in options}:
        raise AnetError(
            Reason.INVALID_INPUT, f"{min(unknown)!r:.60} cannot be set here; edit config.json."
        )
    new, problems = changed(settings, change.typed)
    try:
        if not problems:
            check(new)
    except AnetError as error:
        problems = {WHOLE: error.message}
    return new, problems


def _hidden_options(config: NodeConfig) -> set[str]:
    """Return the options to hide: those the runtime does not use, and those fixed at creation."""
    hidden = {"runtime", "worktree", *(["workdir"] if config.worktree else [])}
    if info := RUNTIMES.get(config.runtime):
        uses = {
            "command": info.runs_program,
            "url": info.default_url or info.needs_url,
            "provider": info.takes_provider,
            "model system_prompt max_tokens max_cost max_turns": info.markdown,
            "my_setup allowed_tools skip_permissions": info.has_tools,
        }
        unused = (name for names, used in uses.items() if not used for name in names.split())
        defaults = NodeConfig.model_fields
        hidden |= {name for name in unused if getattr(config, name) == defaults[name].default}
    return hidden
