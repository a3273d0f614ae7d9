"""The route for throughput, failures and cost over time."""

from typing import Annotated

from fastapi import APIRouter, Query

from hub.api.context import InNetwork, Services
from hub.protocol.reports import ActivityQuery, Period

router = APIRouter(prefix="/v1/activity", tags=["network"])


@router.get("")
async def activity(
    hub: Services, caller: InNetwork, wanted: Annotated[ActivityQuery, Query()]
) -> list[Period]:
    return await hub.activity.periods(caller, wanted)
