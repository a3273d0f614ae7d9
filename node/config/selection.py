"""Select the identity that a command acts as. An invalid choice fails, with no fallback."""

import os
from pathlib import Path

from hub.protocol.base import name_key
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import AID
from node.config.folder import NodeFolder
from node.home import Home
from node.home_files import write_private


def named_folder(home: Home, name: str, advice: str = "`anet id ls` lists them") -> NodeFolder:
    """Find a node's folder by AID or alias. A name in AID format never matches an alias."""
    by_aid = AID.fullmatch(name)
    for folder in NodeFolder.all_in(home):
        if folder.aid_if_readable() == name if by_aid else name_key(folder.alias) == name_key(name):
            return folder
    raise AnetError(
        Reason.NODE_NOT_FOUND, f"{home.path} has no identity called {name[:80]!r}; {advice}."
    )


def named_identity(home: Home) -> NodeFolder | None:
    """Return the identity named by `--id`, ANET_ID or ANET_DATA_DIR, if any."""
    advice = "correct {}, or leave it out and see `anet id ls`".format
    if name := os.environ.get("ANET_ID"):
        return named_folder(home, name, advice("--id or ANET_ID"))
    given = os.environ.get("ANET_DATA_DIR")
    if given and (path := Path(given).expanduser().resolve()) != home.path:
        return named_folder(home, path.name, advice("ANET_DATA_DIR"))
    return None


def explicit_identity(home: Home) -> NodeFolder | None:
    """Return the named identity, or the default one if ANET_DATA_DIR is the home."""
    named = named_identity(home)
    return default_identity(home) if not named and os.environ.get("ANET_DATA_DIR") else named


def chosen_default(home: Home) -> str | None:
    file = home.default_identity_file
    return file.read_text(errors="replace").strip() if file.is_file() else None


def choose_default(home: Home, folder: NodeFolder) -> None:
    write_private(home.default_identity_file, f"{folder.identity().aid}\n".encode())


def default_identity(home: Home) -> NodeFolder:
    """Return the identity chosen with `anet id use`, or else the home's only node."""
    if (aid := chosen_default(home)) is not None:
        return named_folder(home, aid, "choose another default with `anet id use`")
    folders = NodeFolder.all_in(home)
    if len(folders) != 1:
        advice = (
            "choose one with `anet id use`, or --id" if folders else "make one with `anet id new`"
        )
        raise AnetError(Reason.NODE_NOT_FOUND, f"{home.path} has no default identity; {advice}.")
    return folders[0]


def current_identity(home: Home) -> NodeFolder:
    return explicit_identity(home) or default_identity(home)
