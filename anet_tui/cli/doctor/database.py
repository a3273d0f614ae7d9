"""Whether the home's database is there, and holds its hub."""

from pathlib import Path

from anet_tui.cli.doctor.finding import Finding
from anet_tui.database import lost_file, sqlite_file
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.errors import AnetError
from hub.sqlite.files import require_sound, snapshot, translating_errors
from hub.sqlite.migrations import load_migrations, stored_version
from node.home import Home


async def check_database(home: Home) -> Finding | None:
    try:
        server, remote = ServerConfig.read(home), HomeConfig.read(home).remote_hub
    except AnetError:
        return None  # The check of the files has said so.
    if remote or not (server.database or server.database_id):
        problem = None if remote else lost_file(home) or _damage(sqlite_file(home))
        return Finding("store", False, problem.message) if problem else None
    from anet_tui.daemon.database import objection

    try:
        problem = await objection(home, server)
    except AnetError as error:
        problem = error
    if problem:
        return Finding("store", False, problem.message)
    return Finding("store", True, f"The hub's database answers at {server.database_url}.")


def _damage(file: Path) -> AnetError | None:
    if not file.exists():  # No hub has started yet.
        return None
    try:
        with translating_errors(file), snapshot(file) as reader:
            stored_version(reader, file, load_migrations("hub.store"))
            require_sound(reader, file)
    except AnetError as error:
        return error
    return None
