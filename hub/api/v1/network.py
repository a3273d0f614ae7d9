"""Routes for the caller's identity in a network, and for that network's events."""

from typing import Annotated

from fastapi import APIRouter, Header, Response

from hub.api.context import InNetwork, Services
from hub.api.sse import STREAMED, EventStream, data_frame
from hub.protocol.accounts.models import Whoami

router = APIRouter(prefix="/v1", tags=["network"])


@router.get("/whoami")
async def whoami(caller: InNetwork) -> Whoami:
    return caller.whoami()


@router.get("/events", **STREAMED)
async def follow_events(
    hub: Services,
    caller: InNetwork,
    after: str | None = None,
    last_event_id: Annotated[str | None, Header()] = None,
) -> Response:
    events = hub.events.follow(caller, last_event_id or after)
    return EventStream(events, lambda event: f"id: {event.id}\n{data_frame(event)}")
