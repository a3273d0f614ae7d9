"""The server side of `HttpLink`: the routes that a node calls with its own token."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from hub.api.context import InNetwork, Services
from hub.api.middleware import RESULT_BODY_BYTES
from hub.api.sse import STREAMED, EventStream, data_frame
from hub.protocol.base import check_text
from hub.protocol.nodes.models import Presence
from hub.protocol.tasks.work import Answer, Claim, Inbox, Outcome, Reply

router = APIRouter(prefix="/v1/node", tags=["work"])


@router.get("/signals", **STREAMED)
async def follow_signals(hub: Services, caller: InNetwork) -> Response:
    caller.as_node()
    return EventStream(hub.work.signals(caller), data_frame)


@router.put("/presence", status_code=204)
async def report_presence(hub: Services, caller: InNetwork, presence: Presence) -> None:
    await hub.presences.report(caller, presence)


@router.get("/inbox")
async def read_inbox(
    hub: Services,
    caller: InNetwork,
    limit: Annotated[int, Query(ge=0, le=256)] = 1,
    skills_only: bool = False,
) -> Inbox:
    return await hub.work.inbox(caller, limit, skills_only)


@router.post("/start", status_code=204)
async def start_attempt(hub: Services, caller: InNetwork, claim: Claim) -> None:
    await hub.work.start(caller, claim)


@router.post("/finish", status_code=204)
async def finish_attempt(hub: Services, caller: InNetwork, outcome: Outcome) -> None:
    await hub.work.finish(caller, outcome)


@router.post("/messages/{message_id}/ack", status_code=204)
async def acknowledge_message(hub: Services, caller: InNetwork, message_id: str) -> None:
    await hub.messages.acknowledge(caller, message_id)


@router.post("/answers/{request_id}")
async def answer_request(
    hub: Services, caller: InNetwork, request_id: str, answer: Answer
) -> dict[str, bool]:
    for chunk in answer.chunks:  # Half an emoji could not be passed on to the viewer.
        check_text(chunk.text, "The output", RESULT_BODY_BYTES)
    return {"listening": await hub.requests.answer(caller, request_id, answer)}


@router.post("/reply", status_code=204)
async def reply_by_hand(hub: Services, caller: InNetwork, reply: Reply) -> None:
    await hub.remarks.reply(caller, reply)
