"""Whether the home's database is there, and holds its hub."""

from anet_tui.cli.doctor.finding import Finding
from anet_tui.database import lost_file
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.errors import AnetError
from node.home import Home


async def check_database(home: Home) -> Finding | None:
    try:
        server, remote = ServerConfig.read(home), HomeConfig.read(home).remote_hub
    except AnetError:
        return None  # The check of the files has said so.
    if remote or not (server.database or server.database_id):
        lost = lost_file(home)
        return Finding("store", False, lost.message) if lost else None
    from anet_tui.daemon.database import objection

    try:
        problem = await objection(home, server)
    except AnetError as error:
        problem = error
    if problem:
        return Finding("store", False, problem.message)
    return Finding("store", True, f"The hub's database answers at {server.database_url}.")
