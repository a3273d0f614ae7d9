"""Stop the running turn of a conversation, and run a given task next."""

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Priority, TaskFilter
from hub.services import access
from hub.services.callers import Caller
from hub.services.tasks.service import Tasks, audited_plan
from hub.store.records import TaskRecord
from hub.store.tasks.writes import TaskChange


class Interrupts:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks

    async def interrupt(self, caller: Caller, task_id: str) -> TaskRecord:
        """Cancel the current turn and run this task next. Do nothing if it has started."""
        task = await self._tasks.find(caller, task_id)
        access.require_task_manager(caller, task)
        if task.state is State.HELD or task.skill:
            why = "is a skill's call" if task.skill else "has not been admitted"
            raise AnetError(
                Reason.WRONG_STATE, f"The task {why}, so it interrupts nothing; let it wait."
            )
        wanted = TaskFilter(
            context_id=task.context_id, state=[State.RUNNING, State.QUEUED], limit=limits.PAGE_ROWS
        )
        under_way = [
            other
            for other in await self._tasks.records(caller, wanted)
            if other.node_id == task.node_id and other.id != task.id and other.under_way
        ]
        for other in under_way:
            access.require_task_manager(caller, other)

        def decide(task: TaskRecord) -> TaskChange | None:
            if task.state is not State.QUEUED:
                return None
            plan = audited_plan(caller, task, "task_interrupted")
            return plan.set(interrupts=True, priority=Priority.HIGH).change()

        task = await self._tasks.change(caller, task.id, decide)
        for other in under_way if task.state is State.QUEUED else []:
            why = f"{caller.name} interrupted it with task {task.id[:8]}, which goes on from there."
            try:
                await self._tasks.cancel(caller, other.id, why)
            except AnetError as error:
                if error.reason is not Reason.TASK_ENDED:  # It finished first, which serves too.
                    raise
        return task
