"""`anet task watch`: output on stdout as it is written, moves and steps on stderr."""

import asyncio
import contextlib
import time

import typer

from anet_tui.cli.support.common import TaskId, task_json, with_node_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_piece, print_result
from anet_tui.cli.tasks.wait import (
    OUTAGE_SECONDS,
    POLL_SECONDS,
    Timeout,
    exit_code,
    explain_standstill,
    is_outage,
    require_genuine,
    ride_out,
)
from anet_tui.cli.tasks.wait_notices import explain_pause
from anet_tui.client.client import Client, Disconnected
from anet_tui.formatting.values import STATE_GLYPHS, short_id
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Chunk, Task


@with_node_client
async def watch(
    client: Client, task_id: TaskId, timeout: Timeout = None, as_json: AsJson = False
) -> None:
    """Follow a task to its end, from the start of its output. --json prints a line a piece."""
    watcher = _Watcher(client, await client.hub.task(task_id), as_json)
    if not watcher.task.readable:
        raise AnetError(
            Reason.PERMISSION_DENIED,
            "The task's content is private to its sender, the node's owner and network admins; "
            f"`anet task get {short_id(watcher.task.id)}` shows how it stands.",
        )
    await explain_standstill(client, watcher.task)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await watcher.follow()
    watcher.finish()
    raise typer.Exit(exit_code(watcher.task))


class _Watcher:
    def __init__(self, client: Client, task: Task, as_json: bool) -> None:
        self.task = task
        self._client = client
        self._as_json = as_json
        self._shown: list[str] = []

    async def follow(self) -> None:
        connected = True
        async with contextlib.aclosing(self._client.follow()) as events:
            async for event in events:
                if isinstance(event, Disconnected):
                    if event.error.reason is Reason.PERMISSION_DENIED:
                        break
                    if not is_outage(event.error):
                        raise event.error
                    if connected:
                        note(f"{event.error.message} Waiting for it.")
                elif self._concerns_us(event.kind, event.task, event.node):
                    await self._catch_up()
                    if self.task.state.ended or self.task.waits_for_someone:
                        return
                connected = not isinstance(event, Disconnected)
        await self._follow_alone()

    async def _follow_alone(self) -> None:
        """For the tokens of agents and of senders, which follow no events."""
        while True:
            await self._catch_up()
            if self.task.state.ended or self.task.waits_for_someone:
                return
            try:
                await self._client.hub.wait(self.task.id, POLL_SECONDS, self.task.version)
            except AnetError as error:
                if not is_outage(error):
                    raise
                await ride_out(self._client, self.task, time.monotonic() + OUTAGE_SECONDS)

    def finish(self) -> None:
        if self._as_json:
            print_json({"task": task_json(self.task)}, indent=None)
        require_genuine(self.task)
        if self._as_json:
            return
        shown, final = "".join(self._shown), self.task.result or self.task.partial_output or ""
        # An agent's result may be all that it streamed, or only the closing part of it.
        if final.startswith(shown) or shown.rstrip().endswith(final.rstrip()):
            rest = final[len(shown) :]
        else:
            rest = f"\n{final}"
        if rest or (shown and not shown.endswith("\n")):
            print_result(rest)

    def _concerns_us(self, kind: str, *subjects: object) -> bool:
        ids = {getattr(subject, "id", None) for subject in subjects}
        return kind in ("reset", "ready") or bool(ids & {self.task.id, self.task.node_id})

    async def _catch_up(self) -> None:
        try:
            await self._refresh()
            if self.task.state is State.RUNNING and self.task.readable:
                await self._stream()
        except AnetError as error:
            if error.reason is Reason.NODE_UNREACHABLE:
                note(error.message)
            elif not is_outage(error):  # Our caller notices an outage, and resumes.
                raise

    async def _refresh(self) -> None:
        before, self.task = self.task, await self._client.hub.task(self.task.id)
        if self.task.attempt != before.attempt:
            self._shown = []
        for move in self.task.timeline[len(before.timeline) :]:
            if not move.state.ended:
                note(f"{STATE_GLYPHS[move.state]} {move.state}")
        await explain_pause(self._client, self.task)

    async def _stream(self) -> None:
        repeated = sum(map(len, self._shown))  # A stream always replays from the start.
        async for chunk in self._client.hub.output(self.task.id):
            fresh, repeated = chunk.text[repeated:], max(repeated - len(chunk.text), 0)
            if fresh or (chunk.step and not repeated):
                self._shown.append(fresh)
                self._show(Chunk(text=fresh, step=chunk.step))

    def _show(self, chunk: Chunk) -> None:
        if self._as_json:
            print_json(chunk.model_dump(mode="json", exclude_defaults=True), indent=None)
        elif chunk.step:
            note(f"[{chunk.step.status}] {chunk.step.title}")
        else:
            print_piece(chunk.text)
