"""Check and clean up the uploads of a send, so that a failed send leaves no files behind."""

import contextlib
from collections.abc import AsyncIterator

from hub.client.hub_client import HubClient
from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.tasks.files import FileRef


async def check_uploads(hub: HubClient, to: str, size: int = 0) -> None:
    """Refuse before any upload if there is no such node, or no room for `size` bytes."""
    with ignoring(Reason.NOT_FOUND):  # A hub of version 0.1.0 has no such route.
        await hub.connection.request("GET", "/v1/uploads/check", to=to, size=size)


@contextlib.asynccontextmanager
async def cleared_if_refused(hub: HubClient) -> AsyncIterator[list[FileRef]]:
    """Yield a list for uploads. If the hub refuses the send, remove those that no task uses."""
    uploaded: list[FileRef] = []
    try:
        yield uploaded
    except AnetError as error:
        # After an outage the send may still arrive, and is likely to be repeated.
        if not error.transient:
            await clear_uploads(hub, uploaded)
        raise


async def clear_uploads(hub: HubClient, files: list[FileRef]) -> None:
    """Remove uploads, ignoring errors, since the hub removes them after a day anyway."""
    if files:
        with contextlib.suppress(AnetError):
            await hub.accounts.clear_uploads([file.cid for file in files])
