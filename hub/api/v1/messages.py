"""Routes for messages."""

from typing import Annotated

from fastapi import APIRouter, Query

from hub.api.context import InNetwork, Services
from hub.protocol.messages import Message, MessageFilter, MessagePage, MessageSummary, NewMessage

router = APIRouter(prefix="/v1/messages", tags=["messages"])


@router.post("")
async def send_message(hub: Services, caller: InNetwork, message: NewMessage) -> MessageSummary:
    return await hub.sending.message(caller, message)


@router.get("")
async def list_messages(
    hub: Services, caller: InNetwork, wanted: Annotated[MessageFilter, Query()]
) -> MessagePage:
    return await hub.messages.page(caller, wanted)


@router.get("/{message_id}")
async def get_message(hub: Services, caller: InNetwork, message_id: str) -> Message:
    return await hub.messages.get(caller, message_id)
