"""Check whether a node could start now, without starting it."""

from hub.protocol.errors import AnetError
from node.config.definition import prepare
from node.config.env_refs import read_secrets, resolved
from node.config.folder import NodeFolder
from node.home import Home


def definition_fault(home: Home, folder: NodeFolder) -> str | None:
    try:
        prepare(home, resolved(folder.config(), read_secrets(folder.path)))
    except AnetError as error:
        return error.message
    return None
