"""The checks that need nothing running: files, their modes, databases and the port."""

import os
import stat
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from anet_tui.cli.doctor.finding import Finding
from anet_tui.daemon.database_choice import lost_file, sqlite_file
from anet_tui.formatting.advice import with_advice
from anet_tui.formatting.values import counted
from anet_tui.settings import HomeConfig, ServerConfig
from hub.client.tls import client_context
from hub.protocol.errors import AnetError
from hub.sqlite.files import require_sound, snapshot, translating_errors
from hub.sqlite.migrations import load_migrations, stored_version
from node.config.folder import NodeFolder
from node.home import Home
from node.project.approval import ImportApproval
from node.worker.journal_file import is_missing, lost_journal

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def check_files(home: Home) -> Iterator[Finding]:
    """Check that settings and keys can be read. The node check covers its config.json and .env."""
    readers: list[Callable[[], object]] = [
        partial(_read_home_config, home),
        partial(ServerConfig.read, home),
    ]
    for folder in NodeFolder.all_in(home):
        readers += [folder.identity, folder.credentials, partial(ImportApproval.of, folder)]
    problems = []
    for read in readers:
        try:
            read()
        except AnetError as error:
            problems.append(Finding("files", False, with_advice(error)))
    yield from problems or [Finding("files", True, "The settings and keys can be read.")]


def _read_home_config(home: Home) -> None:
    if certificate := HomeConfig.read(home).certificate:
        client_context(certificate)


def check_modes(home: Home) -> Finding:
    exposed = list(_open_to_others(home))
    if not exposed:
        return Finding("modes", True, f"Only you can read {home.path}.")

    async def repair() -> str:
        for path in exposed:
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_OTHERS)
        return f"Made {counted(len(exposed), 'path')} private."

    more = f" and {len(exposed) - 1} more" if exposed[1:] else ""
    message = f"Other users have rights to {exposed[0]}{more}; run `anet doctor --fix`."
    return Finding("modes", False, message, repair)


def _open_to_others(home: Home) -> Iterator[Path]:
    """Yield anet's own paths that other users can access. Skip agents' folders such as `work`."""
    folders = [home.server, home.nodes, *(folder.path for folder in NodeFolder.all_in(home))]
    files = (path for folder in (home.path, *folders) for path in sorted(folder.glob("*")))
    for path in (home.path, *folders, *filter(os.path.isfile, files)):
        try:
            mode = path.lstat().st_mode
        except FileNotFoundError:
            continue
        if mode & _OTHERS and not stat.S_ISLNK(mode):
            yield path


def check_listening(home: Home, server: ServerConfig) -> Iterator[Finding]:
    """Check the port and certificate that the home's stopped hub needs in order to start."""
    from anet_tui.daemon.certificates import own_tls
    from anet_tui.daemon.sockets import hub_socket

    try:
        if server.port:
            hub_socket(server.host, server.port).close()
            yield Finding("port", True, f"Port {server.port} is free for the hub.")
    except AnetError as error:
        yield Finding("port", False, with_advice(error))
    try:
        if server.tls_cert:
            own_tls(home, server)
    except AnetError as error:
        yield Finding("files", False, with_advice(error))


async def check_database(home: Home) -> Finding | None:
    try:
        server, remote = ServerConfig.read(home), HomeConfig.read(home).remote_hub
    except AnetError:
        return None  # The check of the files has said so.
    if remote or not (server.database or server.database_id):
        file, package = sqlite_file(home), "hub.store.engines.sqlite"
        problem = None if remote else lost_file(home) or _damage(file, package)
        return Finding("store", False, with_advice(problem)) if problem else None
    from anet_tui.daemon.database import database_problem

    try:
        problem = await database_problem(home, server)
    except AnetError as error:
        problem = error
    if problem:
        return Finding("store", False, with_advice(problem))
    return Finding("store", True, f"The hub's database answers at {server.database_url}.")


def journal_fault(folder: NodeFolder) -> str | None:
    """Return any problem with the node's journal. A running daemon checks this itself."""
    file = folder.journal_file
    is_lost = is_missing(folder) or (file.exists() and not file.stat().st_size)
    problem = lost_journal(folder) if is_lost else _damage(file, "node.worker")
    return with_advice(problem) if problem else None


def _damage(file: Path, package: str) -> AnetError | None:
    if not file.exists():  # It has not started yet.
        return None
    try:
        with translating_errors(file), snapshot(file) as reader:
            stored_version(reader, file, load_migrations(package))
            require_sound(reader, file)
    except AnetError as error:
        return error
    return None
