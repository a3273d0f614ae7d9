"""`anet doctor`. It runs the checks in order, skipping any that depend on something broken."""

import contextlib
from collections.abc import AsyncIterator, Iterator, Mapping
from importlib.metadata import version
from typing import Annotated

import typer

from anet_tui.cli.doctor.disk import (
    check_database,
    check_files,
    check_listening,
    check_modes,
    journal_fault,
)
from anet_tui.cli.doctor.finding import Finding
from anet_tui.cli.doctor.hub import check_hub
from anet_tui.cli.support.common import Yes, call_client
from anet_tui.cli.support.output import AsJson, Exit, note, print_json, print_text
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.cli.support.run_async import run_interruptibly
from anet_tui.client.client import Client
from anet_tui.formatting.advice import with_advice
from anet_tui.formatting.safe_text import safe_line
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.errors import AnetError, Reason
from node.config.definition import definition_fault
from node.config.folder import NodeFolder
from node.control.client import ControlClient
from node.control.status import DaemonStatus, daemon_status
from node.home import Home


async def examine(home: Home, yes: bool) -> AsyncIterator[Finding]:
    if not home.path.is_dir():
        yield Finding("files", False, f"There is no home at {home.path}; `anet up` makes it.")
        return
    yield check_modes(home)
    for finding in check_files(home):
        yield finding
    if database := await check_database(home):
        yield database
    daemon = None
    try:
        daemon = daemon_status(home)
    except AnetError as error:
        yield Finding("daemon", False, with_advice(error))
        with contextlib.suppress(AnetError):  # A file that cannot be read is reported above.
            if error.reason is Reason.DAEMON_NOT_RUNNING and not HomeConfig.read(home).remote_hub:
                for finding in check_listening(home, ServerConfig.read(home)):
                    yield finding
    else:
        yield _check_version(daemon)
    problems = daemon.get("problems", []) if daemon else []

    async with contextlib.AsyncExitStack() as stack:
        client = None
        with contextlib.suppress(AnetError):  # A stopped daemon or a bad file, as reported above.
            client = await stack.enter_async_context(Client.open(home))
        if client:
            of_hub = next((p["message"] for p in problems if p["check"] == "hub"), None)
            async for finding in check_hub(client, of_hub, yes):
                yield finding
    for problem in problems:
        if problem["check"] != "hub":
            yield Finding(problem["check"], False, problem["message"])

    if daemon:
        async with contextlib.aclosing(ControlClient(home)) as control:
            faults = await control.faults()
            daemon = await control.status()  # A repair may have changed it.
    else:
        found = {
            folder.alias: definition_fault(home, folder) or journal_fault(folder)
            for folder in NodeFolder.all_in(home)
        }
        faults = {alias: fault for alias, fault in found.items() if fault}
    for finding in _check_nodes(home, faults, daemon):
        yield finding


def _check_version(daemon: DaemonStatus) -> Finding:
    if daemon["version"] == (installed := version("anet-tui")):
        return Finding("daemon", True, f"The daemon runs as pid {daemon['pid']}.")
    return Finding(
        "daemon",
        False,
        f"The daemon runs anet {daemon['version']}, and {installed} is installed; "
        "run `anet restart --drain`.",
    )


def _check_nodes(
    home: Home, faults: Mapping[str, str], daemon: DaemonStatus | None
) -> Iterator[Finding]:
    # Why a node is offline is for the checks of the hub and of the tokens to say.
    failed = {n["alias"]: n for n in (daemon["nodes"] if daemon else []) if n["status"] == "error"}
    for alias in (folder.alias for folder in NodeFolder.all_in(home)):
        if alias in faults:
            yield Finding("node", False, f"{alias}: {faults[alias]}")
        elif alias in failed:
            retry = f"If that is put right, run `anet node start {alias}`."
            yield Finding("node", False, f"{alias}: {failed[alias]['detail']} {retry}")
        else:
            yield Finding("node", True, f"{alias} has its settings, program and folder.")
    for node in daemon["nodes"] if daemon else []:
        if unsent := node.get("unsent"):
            yield Finding("unsent", True, f"{node['alias']}: {unsent}")


def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Repair file modes and dead tokens.")] = False,
    revive: Annotated[
        str | None, typer.Option(metavar="NODE", help="Bring back one that the hub deleted.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Check the daemon, port, files, tokens, clock and agents. Exits 1 if something is wrong."""
    if revive:
        confirm_as_operator(f"Register {revive} again, though it was deleted on the hub?", yes)
        call_client(lambda client: client.daemon.reissue_token(revive, revive=True))
        note(f"{revive} is registered again.")
    rows = run_interruptibly(lambda: _report(fix, yes, as_json))
    healthy = all(row["status"] != "problem" for row in rows)
    if as_json:
        print_json({"ok": healthy, "findings": rows})
    raise typer.Exit(Exit.DONE if healthy else Exit.FAILED)


async def _report(fix: bool, yes: bool, as_json: bool) -> list[dict[str, str]]:
    rows = []
    async for finding in examine(Home.from_environment(), yes):
        status, message = await _settle(finding, fix)
        rows.append({"check": finding.check, "status": status, "message": message})
        if not as_json:
            print_text(f"{status:<8} {finding.check:<7} {safe_line(message)}")
    return rows


async def _settle(finding: Finding, fix: bool) -> tuple[str, str]:
    if not (fix and finding.repair):
        return "ok" if finding.ok else "problem", finding.message
    try:
        return "fixed", await finding.repair()
    except typer.Abort:
        return "problem", finding.message
    except (AnetError, OSError) as error:
        return "problem", f"{finding.message.partition(';')[0]}, and was not repaired: {error}"
