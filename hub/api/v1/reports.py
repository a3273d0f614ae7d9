"""Routes for model usage, and for throughput, failures and cost over time."""

from typing import Annotated

from fastapi import APIRouter, Query

from hub.api.context import InNetwork, Services
from hub.protocol.reports import ActivityQuery, DailyUsage, Period, UsageFilter
from hub.protocol.tasks.work import Spending

router = APIRouter(prefix="/v1", tags=["reports"])


@router.get("/activity")
async def activity(
    hub: Services, caller: InNetwork, wanted: Annotated[ActivityQuery, Query()]
) -> list[Period]:
    return await hub.reports.activity(caller, wanted)


@router.put("/node/spending", status_code=204)
async def report_spending(hub: Services, caller: InNetwork, spending: Spending) -> None:
    await hub.reports.spend(caller, spending)


@router.get("/usage")
async def usage_by_day(
    hub: Services, caller: InNetwork, wanted: Annotated[UsageFilter, Query()]
) -> list[DailyUsage]:
    return await hub.reports.usage_by_day(caller, wanted)
