"""`anet relay`."""

import asyncio
import contextlib
import os
import resource
import signal
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from anet_tui.cli.support.common import call_client
from anet_tui.cli.support.output import note, print_text
from anet_tui.daemon.launcher import start_daemon
from hub.protocol.agent_url.address import SECRET_VARIABLE
from hub.protocol.base import build
from hub.relay.options import RelayOptions
from hub.relay.relay import Relay
from node.home import Home
from node.local_address import is_loopback

_OPEN_FILES = 10_240  # The most that macOS grants.


def relay(
    domain: Annotated[
        str | None, typer.Option(help="Clients dial relay.DOMAIN. An IP address will do.")
    ] = None,
    host: Annotated[str, typer.Option(help="Where it listens.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(help="By default 8443, or 8600 without TLS.")] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its key, if in a file apart.")] = None,
    no_tls: Annotated[
        bool, typer.Option("--no-tls", help="Off loopback, do without a certificate.")
    ] = False,
    open_to_all: Annotated[
        bool, typer.Option("--open", help="Off loopback, do without a secret: anyone may use it.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Run it in this home's daemon, beside the hub.")
    ] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the one in the daemon.")] = False,
) -> None:
    """Relay agent:// for gateways behind NAT. A shared secret comes from AGC_RELAY_SECRET."""
    if stop:
        call_client(lambda client: client.daemon.gateway.stop_relay())
        return note("The daemon runs no relay now.")
    if domain is None and not is_loopback(host):
        raise typer.BadParameter("Others need a name to dial; add --domain.")
    if tls_key and not tls_cert:
        raise typer.BadParameter("--tls-key goes with --tls-cert.")
    options = build(
        RelayOptions,
        domain=domain or "localhost",
        host=host,
        port=port,
        tls_cert=tls_cert and tls_cert.absolute(),
        tls_key=tls_key and tls_key.absolute(),
        secret=os.environ.get(SECRET_VARIABLE) or None,
    )
    if not is_loopback(host):
        _require_protection(options, no_tls, open_to_all)
    if not detach:
        _allow_many_sockets()
        return uvloop.run(_serve(options))
    if start_daemon(Home.from_environment(), persistent=True):
        note("anet is up; `anet down` stops it.")
    fields = options.model_dump(mode="json")
    return _announce(call_client(lambda client: client.daemon.gateway.start_relay(fields)), options)


def _require_protection(options: RelayOptions, no_tls: bool, open_to_all: bool) -> None:
    if not (options.secret or open_to_all):
        raise typer.BadParameter(
            f"Anyone could use this relay; set {SECRET_VARIABLE} to a secret, or add --open."
        )
    if not (options.tls_cert or no_tls):
        raise typer.BadParameter(
            "Its secret and its users' ids would cross the network in the clear; add --tls-cert "
            "and --tls-key, or on a private network --no-tls."
        )


async def _serve(options: RelayOptions) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Relay.open(options) as running:
        _announce(str(running.address), options)
        await stop.wait()


def _announce(address: str, options: RelayOptions) -> None:
    print_text(address)
    note(f"The relay is up. A gateway joins with: anet gateway start --relay {address}")
    if options.secret and not options.tls_cert and not is_loopback(options.host):
        note("Without --tls-cert its secret travels in the clear.")


def _allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):
        allowed = _OPEN_FILES if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
