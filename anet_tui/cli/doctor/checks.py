"""Runs the checks in order, skipping any that depend on something found broken."""

import contextlib
from collections.abc import AsyncIterator, Iterator, Mapping
from importlib.metadata import version

from anet_tui.cli.doctor.disk import (
    check_database,
    check_files,
    check_listening,
    check_modes,
    journal_fault,
)
from anet_tui.cli.doctor.finding import Finding
from anet_tui.cli.doctor.hub import check_hub
from anet_tui.client.client import Client
from anet_tui.formatting.advice import with_advice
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
