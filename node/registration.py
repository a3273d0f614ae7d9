"""Making a node known to a hub."""

import asyncio

from hub.client.link import OwnerLink
from hub.protocol.errors import AnetError, Reason
from node.files import write_model
from node.folder import NodeFolder, StoredCredentials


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
    credentials = StoredCredentials(**dict(issued), hub=hub_url, key_number=number)
    await asyncio.to_thread(write_model, folder.credentials_file, credentials)
    return credentials
