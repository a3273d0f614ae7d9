"""Opening the home's own hub on its database, and never on another by accident."""

import contextlib
import logging
from collections.abc import AsyncIterator
from pathlib import Path

from anet_tui.daemon.database_choice import VARIABLE, lost_file, sqlite_file
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.errors import AnetError, Reason
from hub.services.hub import Hub, HubOptions
from hub.services.restore.restored_hub import prepare_restored
from hub.store.engines.hub_id import stored_hub_id
from node.config.folder import NodeFolder
from node.home import Home
from node.home_files import write_model

log = logging.getLogger(__name__)

_FORMER_HUB = "a former database"


async def database_problem(home: Home, server: ServerConfig) -> AnetError | None:
    """Return an error if the database that `server` names lacks the home's tasks and tokens."""
    url, file = server.database_url, sqlite_file(home)
    if url is None:
        if server.database_id is None:
            return lost_file(home)
        there = f"{file} has nothing newer" if file.exists() else "SQLite would start empty"
        return _refusal(
            f"This home's hub is on PostgreSQL, and {there}; name that database, or run "
            "`anet up --database none --switch` to leave its tasks and accounts behind."
        )
    found = await stored_hub_id(url)
    if server.database_id not in (None, found):
        return _refusal(
            f"{url} holds {'another' if found else 'no'} hub, and not the one that this home has "
            f"used; correct `--database` or {VARIABLE}, restore the database, or add `--switch` "
            "to `anet up` to leave the old tasks and accounts behind."
        )
    if server.database_id is None and file.exists():
        keep = "use a new ANET_HOME" if found else "copy it there with `anet hub migrate`"
        return _refusal(
            f"This home has a hub in {file}, and {url} holds {'another' if found else 'none'}; "
            f"{keep}, or add `--switch` to `anet up` to move the nodes alone and keep that file."
        )
    return None


def _refusal(message: str) -> AnetError:
    return AnetError(Reason.WRONG_STATE, message)


@contextlib.asynccontextmanager
async def open_own(
    home: Home, server: ServerConfig, options: HubOptions, switch: bool
) -> AsyncIterator[Hub]:
    """Open the home's own hub, then save `server`. `switch` allows a different hub's database."""
    place = server.database_url or sqlite_file(home)
    if (problem := await database_problem(home, server)) and not switch:
        raise problem
    left = server.database_id
    if left and isinstance(place, Path) and await stored_hub_id(place) == left:
        # Its queue was copied, and may have run.
        valid = (await prepare_restored(place, keep_queue=False)).unchecked
        log.warning("These are valid, also if PostgreSQL has them revoked: %s", "; ".join(valid))
    async with Hub.open(place, options) as hub:
        database_id = None if isinstance(place, Path) else await stored_hub_id(place)
        if problem or database_id != left:
            _forget_tokens(home)
        server.model_copy(update={"database_id": database_id}).write(home)
        yield hub


def _forget_tokens(home: Home) -> None:
    """Drop the tokens, so that the home signs in again and nodes register with their keys."""
    HomeConfig.update(home, hub=None, own_hub=None)
    for folder in NodeFolder.all_in(home):
        with contextlib.suppress(AnetError):  # The node will say what is wrong with its file.
            if (stored := folder.credentials()) and stored.hub is None:
                write_model(folder.credentials_file, stored.model_copy(update={"hub": _FORMER_HUB}))
