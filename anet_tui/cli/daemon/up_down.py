"""`anet up`, `anet down` and `anet restart`."""

import asyncio
import contextlib
import math
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.cli.support.common import call_client, given
from anet_tui.cli.support.output import note
from anet_tui.cli.support.run_async import run_interruptibly
from anet_tui.client.client import given_token
from anet_tui.daemon.database_choice import VARIABLE, database_setting
from anet_tui.daemon.launcher import start_daemon, stop_daemon
from anet_tui.daemon.lock import lock_holder
from anet_tui.formatting.values import counted, duration, short_id
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from node.control.client import ControlClient
from node.control.models import Unfinished, drain_file
from node.control.status import daemon_status, remarks_on
from node.home import Home
from node.local_address import is_loopback
from node.pause.leases import lease

Drain = Annotated[bool, typer.Option("--drain", help="First let running turns finish.")]
DrainTimeout = Annotated[
    float | None, typer.Option(min=0, help="Drain for at most these seconds, then interrupt.")
]
_POLL_SECONDS = 0.1
_REMINDER_SECONDS = 30
_NAMED = 5


@contextlib.contextmanager
def drained(home: Home, timeout: float | None) -> Iterator[None]:
    """Wait for running turns, and start no new ones during the block.

    If this command dies, the daemon takes work again.
    """
    if lock_holder(home) is None:
        yield
        return
    taken = AnetError(
        Reason.WRONG_STATE,
        "The daemon is being drained already; wait, or stop it with `anet down`.",
    )
    with lease(drain_file(home), taken):
        run_interruptibly(lambda: _wait_or_call_off(home, math.inf if timeout is None else timeout))
        yield


async def _wait_or_call_off(home: Home, timeout: float) -> None:
    try:
        await _wait(home, timeout)
    except asyncio.CancelledError:
        note("The drain is called off, and the nodes take work again.")
        raise


async def _wait(home: Home, timeout: float) -> None:
    began = told_at = time.monotonic()
    told: set[Unfinished] = set()
    async with contextlib.aclosing(ControlClient(home, given_token())) as daemon:
        while left := await daemon.drain():
            now = time.monotonic()
            if now - began >= timeout:
                return note(f"Time is up; interrupting {_listed(left)}.")
            if not told:
                note("Taking no new work. Ctrl-C calls this off; `anet down` stops at once.")
            if set(left) != told or now - told_at >= _REMINDER_SECONDS:
                note(f"{duration(now - began):>6}  waiting for {_listed(left)}")
                told, told_at = set(left), now
            await asyncio.sleep(_POLL_SECONDS)
    return note("Every turn has finished.") if told else None


def _listed(left: list[Unfinished]) -> str:
    names = [
        f"{turn.node} {short_id(turn.task_id)}"
        + " (needs you: see `anet approvals ls`, or `anet resume`)" * turn.waits_for_a_person
        for turn in sorted(left, key=lambda turn: not turn.waits_for_a_person)
    ]
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return f"{counted(len(left), 'turn')}: {', '.join(names[:_NAMED])}{more}"


def up(
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, help="The hub's port; 0 takes a free one.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="The address that the hub listens on.")] = None,
    tls: Annotated[
        bool | None,
        typer.Option(
            help="Serve HTTPS, as is the default off loopback. The certificate is self-signed."
        ),
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="Your own certificate (PEM).")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its key.")] = None,
    public_url: Annotated[
        str | None, typer.Option(help="Where other machines reach the hub, or `none`.")
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(help="Whose X-Forwarded-For counts: an address, a range or `none`."),
    ] = None,
    open_registration: Annotated[
        bool | None,
        typer.Option(
            "--open-registration/--invite-only", help="Let anyone make an account, with no invite."
        ),
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help=f"PostgreSQL, or `none` for SQLite. With a password, set {VARIABLE} instead.",
        ),
    ] = None,
    switch: Annotated[
        bool,
        typer.Option("--switch", help="Use that database though this home's hub is not in it."),
    ] = False,
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Stay in this process, as under systemd.")
    ] = False,
) -> None:
    """Start the daemon, which stays until `anet down`. The hub's options are remembered."""
    if tls_key and not tls_cert:
        raise typer.BadParameter("--tls-key goes with --tls-cert.")
    if tls_cert and tls is False:
        raise typer.BadParameter("--tls-cert and --no-tls do not go together.")
    home = Home.from_environment()
    listening = given(
        port=port,
        host=host,
        tls=True if tls_cert else tls,
        public_url=public_url,
        trusted_proxies=[] if trusted_proxy == ["none"] else trusted_proxy,
        open_registration=open_registration,
    )
    # None clears a saved setting that these options override.
    if tls_cert:
        key = tls_key and str(tls_key.absolute())
        listening |= {"tls_cert": str(tls_cert.absolute()), "tls_key": key}
    if tls is False:
        listening |= {"tls_cert": None, "tls_key": None, "plain_http": True}
    if public_url == "none":
        listening["public_url"] = None
    listening |= database_setting(home, database)
    starting = listening | ({"switch": True} if switch else {})
    if foreground:
        from anet_tui.daemon.process import run_daemon

        os.environ.pop(VARIABLE, None)  # So that no process of the daemon's inherits it.
        return run_daemon(home, True, starting, lambda url: _announce(home, f"hub at {url}", tls))
    started = start_daemon(home, persistent=True, **starting)
    daemon = daemon_status(home)
    where = f"pid {daemon['pid']}, hub at {daemon['hub']}"
    if started:
        _announce(home, where, tls)
    else:
        _refuse_other_settings(home, listening, daemon["pid"])
        call_client(lambda client: client.daemon.keep())
        note(f"anet is already up for {home.path} ({where}); `anet down` stops it.")
        _explain_kept_setting(home)
    for node in daemon["nodes"]:
        for remark in remarks_on(node):
            note(remark)
    return None


def _announce(home: Home, where: str, tls: bool | None) -> None:
    server, remote = ServerConfig.read(home), HomeConfig.read(home).remote_hub
    if server.database and not remote:
        where += f", on {server.database_url}"
    note(f"anet is up ({where}).")
    if remote or server.tls or is_loopback(server.host):
        return
    if tls is False:
        note("With --no-tls, tokens and tasks cross the network in the clear.")
    elif server.tls_undecided:
        _explain_kept_setting(home)
    elif not server.plain_http:
        note("The hub serves plain HTTP for its proxy; let only the proxy reach its port.")


def _explain_kept_setting(home: Home) -> None:
    """Explain, once, why a hub on a non-loopback address has no TLS."""
    server = ServerConfig.read(home)
    if server.tls_undecided and not HomeConfig.read(home).remote_hub:
        note(
            "Machines have joined this hub over plain HTTP, so it keeps that setting, and tokens "
            "and tasks cross the network in the clear. To switch, run `anet down` and "
            "`anet up --tls`, and then a new `anet invite` line on each machine."
        )
        server.model_copy(update={"plain_http": True}).write(home)


def _refuse_other_settings(home: Home, listening: Mapping[str, object], pid: int) -> None:
    current = ServerConfig.read(home)
    wanted = build(ServerConfig, **current.model_dump() | dict(listening))
    same = {"port": wanted.port or current.port, "plain_http": current.plain_http}
    if wanted.model_copy(update=same) != current:
        raise AnetError(
            Reason.DAEMON_RUNNING,
            f"A daemon (pid {pid}) already runs for {home.path} with other settings; "
            "stop it with `anet down` first.",
        )


def down(drain: Drain = False, timeout: DrainTimeout = None) -> None:
    """Stop the daemon and its agents. Queued tasks wait, and without --drain runs are cut."""
    note("anet is down." if _stop(drain, timeout) else "anet was not running.")


def restart(drain: Drain = False, timeout: DrainTimeout = None) -> None:
    """Stop the daemon and start it again, as after an upgrade."""
    _check_new_database(Home.from_environment())
    _stop(drain, timeout)
    up()


def _check_new_database(home: Home) -> None:
    """Check a new database setting before stopping, so that a typo does not leave the hub down."""
    if setting := database_setting(home):
        from anet_tui.daemon.database import database_problem

        wanted = ServerConfig.read(home).model_copy(update=setting)
        if problem := run_interruptibly(lambda: database_problem(home, wanted)):
            raise problem


def _stop(drain: bool, timeout: float | None) -> bool:
    if timeout is not None and not drain:
        raise typer.BadParameter("--timeout bounds --drain; add that.")
    home = Home.from_environment()
    with drained(home, timeout) if drain else contextlib.nullcontext():
        return stop_daemon(home)
