"""Which database the operator asks for. Its password stays off every command line."""

import os

from anet_tui.settings import HomeConfig
from hub.protocol.errors import AnetError, Reason
from hub.store.address import DatabaseUrl
from node.home import Home

VARIABLE = "ANET_DATABASE_URL"


def chosen_url(option: str | None) -> DatabaseUrl | None:
    """From an option, or else from the variable."""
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
    """For `ServerConfig`. Empty if the home is to keep its database, or has no hub of its own."""
    if option == "none":
        return {"database": None}
    if option is None and VARIABLE in os.environ and HomeConfig.read(home).remote_hub:
        return {}
    url = chosen_url(option)
    return {"database": url.whole} if url else {}
