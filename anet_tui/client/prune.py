"""Prunes old data on the hub and then on this machine, for the command and the control room."""

from dataclasses import dataclass

from anet_tui.client.client import Client
from anet_tui.formatting.prune import listed, removed_here, what_stays
from anet_tui.formatting.values import counted
from hub.protocol.errors import AnetError, Reason
from hub.protocol.prune import Age, Pruned, PruneOrder
from node.control.models import Erased

_ELSEWHERE = "Any other machine removes its copies within a minute, or when it is back."


@dataclass(frozen=True)
class PruneJob:
    """What a prune removed or, with `dry_run`, would remove."""

    dry_run: bool
    on_hub: Pruned
    here: Erased
    stays: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.on_hub.tasks or self.on_hub.messages or removed_here(self.here))

    @property
    def question(self) -> str:
        here = f", and from this machine {things}" if (things := removed_here(self.here)) else ""
        return f"Remove {self._on_hub()} for good, with results, files and log lines{here}?"

    @property
    def summary(self) -> list[str]:
        here = removed_here(self.here)
        if self.dry_run:
            lines = [f"{self._on_hub()} would be removed."]
        else:
            lines = [f"Removed {self._on_hub(counted(self.on_hub.files, 'file'))}."]
        return lines + ([f"From this machine: {here}."] if here else [])

    def as_json(self) -> dict[str, object]:
        left_out = {"next_cursor", "files"} if self.dry_run else {"next_cursor"}
        return self.on_hub.model_dump(exclude=left_out) | self.here.model_dump()

    def _on_hub(self, *more: str) -> str:
        messages = [counted(self.on_hub.messages, "message")] if self.on_hub.messages else []
        return listed([counted(self.on_hub.tasks, "task"), *messages, *more])


async def prune_all(client: Client, older_than: float, *, dry_run: bool) -> PruneJob:
    age = Age(older_than=older_than, dry_run=dry_run)
    on_hub, here = await _on_hub(client, PruneOrder(**dict(age))), await _here(client, age)
    stays = [] if client.direct else what_stays(here, client.home, done=not dry_run)
    if on_hub.tasks and not dry_run:
        stays.append(_ELSEWHERE)
    return PruneJob(dry_run, on_hub, here, stays)


async def _on_hub(client: Client, order: PruneOrder) -> Pruned:
    tasks = messages = files = 0
    while True:
        step = await client.hub.prune(order)
        tasks, messages, files = tasks + step.tasks, messages + step.messages, files + step.files
        if step.next_cursor is None:
            return Pruned(tasks=tasks, messages=messages, files=files)
        order = order.model_copy(update={"cursor": step.next_cursor})


async def _here(client: Client, age: Age) -> Erased:
    if client.direct:
        return Erased()
    try:
        return await client.daemon.prune(age)
    except AnetError as error:
        if error.reason not in (Reason.DAEMON_NOT_RUNNING, Reason.PERMISSION_DENIED):
            raise
        return Erased(problems=[f"This machine's daemon removes its copies later: {error.message}"])
