"""Routes for the directory of cards and key logs."""

from typing import Annotated

from fastapi import APIRouter, Query

from hub.api.context import InNetwork, Services
from hub.protocol.base import Name
from hub.protocol.identity.keys import KeyLog
from hub.protocol.nodes.directory import Entry, EntryFilter, EntryPage, NodeProfile

router = APIRouter(prefix="/v1", tags=["directory"])


@router.put("/node/profile", status_code=204)
async def publish_profile(hub: Services, caller: InNetwork, profile: NodeProfile) -> None:
    await hub.profiles.publish(caller, profile)


@router.get("/directory")
async def list_entries(
    hub: Services, caller: InNetwork, wanted: Annotated[EntryFilter, Query()]
) -> EntryPage:
    return await hub.profiles.page(caller, wanted)


@router.get("/directory/entry")
async def get_entry(hub: Services, caller: InNetwork, node: Annotated[Name, Query()]) -> Entry:
    return await hub.profiles.entry(caller, node)


@router.get("/directory/keys")
async def get_key_log(hub: Services, aid: Annotated[Name, Query()]) -> KeyLog:
    return await hub.profiles.key_log(aid)
