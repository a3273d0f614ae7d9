"""Routes for the directory of cards and key logs, and for files."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from hub.api.context import InNetwork, Services
from hub.protocol.base import Name
from hub.protocol.identity.keys import KeyLog
from hub.protocol.nodes.directory import Entry, EntryFilter, EntryPage, NodeProfile

router = APIRouter(prefix="/v1", tags=["directory and files"])

_BYTES = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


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


@router.post("/files", openapi_extra={"requestBody": _BYTES})
async def upload_file(hub: Services, caller: InNetwork, request: Request) -> dict[str, str]:
    return {"cid": await hub.files.upload(caller, await request.body())}


@router.get("/tasks/{task_id}/files/{cid}", response_class=Response, responses={200: _BYTES})
async def download_file(hub: Services, caller: InNetwork, task_id: str, cid: str) -> Response:
    # Never under the type that its sender claims, which a browser would act on.
    headers = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
    data = await hub.files.download(caller, task_id, cid)
    return Response(data, headers=headers, media_type="application/octet-stream")
