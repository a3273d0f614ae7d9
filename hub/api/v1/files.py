"""Routes for uploading and downloading files."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from hub.api.context import InNetwork, Services
from hub.protocol.accounts.storage import Cleared, UploadClearing, UploadPlan

router = APIRouter(prefix="/v1", tags=["files"])

_BYTES = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


@router.post("/files", openapi_extra={"requestBody": _BYTES})
async def upload_file(hub: Services, caller: InNetwork, request: Request) -> dict[str, str]:
    return {"cid": await hub.files.upload(caller, await request.body())}


@router.get("/uploads/check", status_code=204)
async def check_uploads(
    hub: Services, caller: InNetwork, plan: Annotated[UploadPlan, Query()]
) -> None:
    await hub.files.check(caller, plan)


@router.post("/uploads/clear")
async def clear_uploads(hub: Services, caller: InNetwork, clearing: UploadClearing) -> Cleared:
    return await hub.files.clear(caller, clearing.cids)


@router.get("/tasks/{task_id}/files/{cid}", response_class=Response, responses={200: _BYTES})
async def download_file(hub: Services, caller: InNetwork, task_id: str, cid: str) -> Response:
    # Never under the type that its sender claims, which a browser would act on.
    headers = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
    data = await hub.files.download(caller, task_id, cid)
    return Response(data, headers=headers, media_type="application/octet-stream")
