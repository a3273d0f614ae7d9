"""Whether the home's database is there, and holds its hub; and whether the journals are sound."""

from pathlib import Path

from anet_tui.cli.doctor.finding import Finding
from anet_tui.database import lost_file, sqlite_file
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.errors import AnetError
from hub.sqlite.files import require_sound, snapshot, translating_errors
from hub.sqlite.migrations import load_migrations, stored_version
from node.folder import NodeFolder
from node.home import Home
from node.journal_file import is_missing, lost_journal


async def check_database(home: Home) -> Finding | None:
    try:
        server, remote = ServerConfig.read(home), HomeConfig.read(home).remote_hub
    except AnetError:
        return None  # The check of the files has said so.
    if remote or not (server.database or server.database_id):
        problem = None if remote else lost_file(home) or _damage(sqlite_file(home), "hub.store")
        return Finding("store", False, problem.message) if problem else None
    from anet_tui.daemon.database import objection

    try:
        problem = await objection(home, server)
    except AnetError as error:
        problem = error
    if problem:
        return Finding("store", False, problem.message)
    return Finding("store", True, f"The hub's database answers at {server.database_url}.")


def journal_fault(folder: NodeFolder) -> str | None:
    """For a home whose daemon is down. One that runs has looked for itself."""
    file = folder.journal_file
    is_lost = is_missing(folder) or (file.exists() and not file.stat().st_size)
    problem = lost_journal(folder) if is_lost else _damage(file, "node")
    return problem.message if problem else None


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
