"""Schedules: tasks that the hub sends for a user, with that user's rights at the time."""

import asyncio
import logging
import secrets
from datetime import UTC, datetime, timedelta

from hub.protocol.accounts.models import Role
from hub.protocol.errors import AnetError, Reason
from hub.protocol.schedules import NewSchedule, Schedule, ScheduleSummary
from hub.protocol.tasks.models import NewTask
from hub.services.accounts import audit
from hub.services.callers import Caller
from hub.services.events.bus import Bus, Hint
from hub.services.messages.task_replies import title_of
from hub.services.nodes.registry import NodeRegistry
from hub.services.tasks.send import SendService
from hub.store.schedules import ScheduleDraft, ScheduleRecord, ScheduleTurn
from hub.store.sql import seconds
from hub.store.store import Store
from hub.support.clock import SKEW_SECONDS, earliest_now, latest_now

log = logging.getLogger(__name__)

PER_PERSON = 200
_SHORTEST_PREFIX = 4


class Schedules:
    def __init__(
        self, store: Store, bus: Bus, registry: NodeRegistry, sending: SendService
    ) -> None:
        self._store = store
        self._bus = bus
        self._registry = registry
        self._sending = sending

    async def add(self, caller: Caller, new: NewSchedule) -> Schedule:
        caller.require_person(Role.MEMBER)
        node = await self._registry.find(caller, new.to)
        now = datetime.fromtimestamp(int(latest_now()), UTC)
        if (first := new.next_after(now, now)) is None:
            raise AnetError(
                Reason.INVALID_INPUT, f"No date matches {new.cron!r}; check its day and month."
            )
        draft = ScheduleDraft(
            id=secrets.token_hex(4),
            network_id=caller.network_id,
            user_id=caller.user_id,
            node_id=node.id,
            title=title_of(new.text),
            created_at=now.timestamp(),
            next_at=first.timestamp(),
            **new.model_dump(include={"every", "cron", "zone", "priority", "no_ask", "text"}),
        )
        entry = audit.entry(caller, "schedule_added", ("schedule", draft.id), node.alias)
        await self._store.schedules.create(draft, _require_room, entry)
        self._bus.share(caller.network_id, Hint("schedules"))
        return await self.get(caller, draft.id)

    async def all(self, caller: Caller) -> list[ScheduleSummary]:
        caller.require_person()
        return [_shown_to(caller, s) for s in await self._store.schedules.all(caller.network_id)]

    async def get(self, caller: Caller, schedule_id: str) -> Schedule:
        """Return a schedule by its id or an id prefix."""
        schedule = _shown_to(caller, await self._find(caller, schedule_id))
        text = await self._store.schedules.text(schedule.id) if schedule.readable else None
        return Schedule.model_validate(dict(schedule) | {"text": text or ""})

    async def remove(self, caller: Caller, schedule_id: str) -> None:
        schedule = await self._find(caller, schedule_id)
        if not _manages(caller, schedule):
            raise AnetError(
                Reason.PERMISSION_DENIED,
                "Only its creator, the node's owner and network admins may remove a schedule; "
                "ask one of them.",
            )
        entry = audit.entry(caller, "schedule_removed", ("schedule", schedule.id), schedule.node)
        await self._store.schedules.remove(schedule.id, entry)
        self._bus.share(caller.network_id, Hint("schedules"))

    async def fire_due(self, now: datetime | None = None) -> None:
        """Run each due schedule once, however many runs it missed, and continue from `now`."""
        now = now or datetime.fromtimestamp(earliest_now(), UTC)
        due = await self._store.schedules.due(now.timestamp())
        turns = await asyncio.gather(*(self._fire(s, now) for s in due), return_exceptions=True)
        for schedule, error in zip(due, turns, strict=True):
            if error:
                log.error("Schedule %s will be tried again", schedule.id, exc_info=error)

    async def correct_next_turns(self) -> None:
        """Recalculate the next run times that were set while the clock was ahead."""
        now = datetime.fromtimestamp(latest_now(), UTC)
        beyond = now + timedelta(seconds=SKEW_SECONDS)
        for schedule in await self._store.schedules.due_after(beyond.timestamp()):
            await asyncio.sleep(0)  # A hub may have thousands of cron lines to work out.
            furthest = schedule.next_after(beyond, schedule.created_at)
            if furthest and schedule.next_at and schedule.next_at > furthest:
                following = schedule.next_after(now, schedule.created_at) or furthest
                await self._store.schedules.move_next_turn(schedule, following.timestamp())
                self._bus.share(schedule.network_id, Hint("schedules"))

    async def _fire(self, schedule: ScheduleRecord, now: datetime) -> None:
        following = schedule.next_after(now, schedule.created_at)
        try:
            turn = await self._take_turn(schedule)
        except AnetError as error:
            if error.transient:
                raise
            turn = ScheduleTurn("refused", error.message)
        await self._store.schedules.advance(schedule, turn, seconds(following))
        self._bus.share(schedule.network_id, Hint("schedules"))

    async def _take_turn(self, schedule: ScheduleRecord) -> ScheduleTurn:
        if schedule.node_deleted:
            return ScheduleTurn("refused", "Its node was deleted; remove this schedule.")
        if (state := schedule.last_task_state) and not state.ended:
            return ScheduleTurn("skipped", f"The last run was still {state}.")
        if (text := await self._store.schedules.text(schedule.id)) is None:
            return ScheduleTurn("skipped", "It was removed.")
        new = NewTask(
            to=schedule.node_id,
            text=text,
            priority=schedule.priority,
            no_ask=schedule.no_ask,
            # The same for a second hub, after a crash, and when the clock has gone back.
            message_id=f"schedule:{schedule.id}:{schedule.due:.0f}",
        )
        task = await self._sending.task(self._creator(schedule), new)
        return ScheduleTurn("sent", task_id=task.id)

    def _creator(self, schedule: ScheduleRecord) -> Caller:
        return Caller(
            token_id=f"schedule_{schedule.id}",
            user_id=schedule.user_id,
            username=schedule.creator,
            hub_admin=False,
            network_id=schedule.network_id,
            network=schedule.network,
            role=schedule.role,
            open_content=False,
            node_id=None,
            alias=None,
            aid=None,
            as_of=self._bus.revocations,
            label=f"schedule:{schedule.id}",
        )

    async def _find(self, caller: Caller, prefix: str) -> ScheduleRecord:
        caller.require_person()
        schedules = await self._store.schedules.all(caller.network_id)
        found = [schedule for schedule in schedules if schedule.id.startswith(prefix)]
        if len(found) != 1 or len(prefix) < _SHORTEST_PREFIX:
            raise AnetError(
                Reason.NOT_FOUND, f"There is no one schedule {prefix[:40]!r}.", case="no_schedule"
            )
        return found[0]


def _manages(caller: Caller, schedule: ScheduleRecord) -> bool:
    involved = caller.user_id in (schedule.user_id, schedule.node_owner_id)
    return involved or caller.role.includes(Role.ADMIN)


def _shown_to(caller: Caller, schedule: ScheduleRecord) -> ScheduleRecord:
    if caller.open_content or _manages(caller, schedule):
        return schedule
    return schedule.model_copy(update={"title": "", "last_detail": None, "readable": False})


def _require_room(schedules: int) -> None:
    if schedules >= PER_PERSON:
        raise AnetError(
            Reason.MAILBOX_FULL,
            f"You have the limit of {PER_PERSON} schedules here.",
            case="schedules_full",
        )
