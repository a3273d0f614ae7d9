"""Reads the operator's choice of database, keeping its password off command lines."""

import os
from pathlib import Path

from anet_tui.settings import HomeConfig
from hub.protocol.errors import AnetError, Reason
from hub.store.engines.database_url import DatabaseUrl
from node.home import Home

VARIABLE = "ANET_DATABASE_URL"


def chosen_url(option: str | None) -> DatabaseUrl | None:
    """Return the database URL from the option, or else from ANET_DATABASE_URL."""
    if option is None:
        if (text := os.environ.get(VARIABLE)) is None:
            return None
        if not text.strip():  # As from a secret that nobody set. It must not mean SQLite.
            raise AnetError(
                Reason.BAD_CONFIG, f"{VARIABLE} is empty; give it the database's URL, or unset it."
            )
        return DatabaseUrl.parse(text)
    url = DatabaseUrl.parse(option)
    if url.has_password:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"Other users can read a password on a command line; put that URL in {VARIABLE}, "
            "and leave the option out.",
        )
    return url


def database_setting(home: Home, option: str | None = None) -> dict[str, object]:
    """Return the change to `ServerConfig`: none if no URL is given or the hub is remote."""
    if option == "none":
        return {"database": None}
    if option is None and VARIABLE in os.environ and HomeConfig.read(home).remote_hub:
        return {}
    url = chosen_url(option)
    return {"database": url.whole} if url else {}


def sqlite_file(home: Home) -> Path:
    return home.server / "hub.db"


def lost_file(home: Home) -> AnetError | None:
    """Return an error if the SQLite hub's file is lost. A new hub would see nodes as deleted."""
    config, file = HomeConfig.read(home), sqlite_file(home)
    if not config.own_hub or config.remote_hub or (file.exists() and file.stat().st_size):
        return None
    return AnetError(
        Reason.STORAGE_FAILED,
        f"This home has had a hub, but {file} is {'empty' if file.exists() else 'missing'}; bring "
        "back a backup with `anet restore`, or start a new hub for its nodes with "
        "`anet up --switch`.",
    )
