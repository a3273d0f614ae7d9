"""Register a node with a hub and store its credentials."""

import asyncio

from hub.client.link import OwnerLink
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import NodeCredentials
from node.config.folder import NodeFolder, StoredCredentials
from node.home_files import write_model


async def register(folder: NodeFolder, owner: OwnerLink, hub_url: str | None) -> StoredCredentials:
    network_id = (await owner.whoami()).network_id
    identity = folder.identity()
    registration = identity.registration(folder.alias, network_id)
    try:
        issued = await owner.register_node(registration)
    except AnetError as error:
        if error.reason is not Reason.ALIAS_TAKEN or not folder.credentials_file.exists():
            raise
        raise AnetError(
            Reason.ALIAS_TAKEN,
            f"The network has another node called {folder.alias!r}; give this one a new name "
            f"with `anet node rename {identity.aid} NAME`.",
        ) from None
    number = len(identity.key_log.rotations)
    only_hub = _has_had_no_other_hub(folder, issued, number)
    credentials = StoredCredentials(
        **dict(issued), hub=hub_url, key_number=number, only_hub=only_hub
    )
    await asyncio.to_thread(write_model, folder.credentials_file, credentials)
    return credentials


def _has_had_no_other_hub(folder: NodeFolder, issued: NodeCredentials, rotations: int) -> bool:
    try:
        earlier = folder.credentials()
    except AnetError:
        return False
    if earlier is None:  # It is new, unless its key was recovered or kept.
        return not (rotations or folder.kept_key_file.exists())
    return earlier.only_hub and earlier.node_id == issued.node_id
