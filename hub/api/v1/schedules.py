"""Routes for schedules."""

from fastapi import APIRouter

from hub.api.context import InNetwork, Services
from hub.protocol.schedules import NewSchedule, Schedule, ScheduleSummary

router = APIRouter(prefix="/v1/schedules", tags=["schedules"])


@router.post("")
async def add_schedule(hub: Services, caller: InNetwork, schedule: NewSchedule) -> Schedule:
    return await hub.schedules.add(caller, schedule)


@router.get("")
async def list_schedules(hub: Services, caller: InNetwork) -> list[ScheduleSummary]:
    return await hub.schedules.all(caller)


@router.get("/{schedule_id}")
async def get_schedule(hub: Services, caller: InNetwork, schedule_id: str) -> Schedule:
    return await hub.schedules.get(caller, schedule_id)


@router.delete("/{schedule_id}", status_code=204)
async def remove_schedule(hub: Services, caller: InNetwork, schedule_id: str) -> None:
    await hub.schedules.remove(caller, schedule_id)
