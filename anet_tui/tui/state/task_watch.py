"""One task in full, with its output while it runs."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from itertools import groupby

from textual.widget import Widget
from textual.worker import Worker

from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.state.network import NetworkState, is_fresh_start
from hub.client.follower import NewAttempt, TaskFollower, TaskSource
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.identity.receipts import Verification, verify_result
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Chunk, Step, Task


class ShownOutput:
    """A run's text and steps in arrival order. An update to a step replaces it in place."""

    def __init__(self) -> None:
        self._pieces: list[str | Step] = []
        self._step_places: dict[str, int] = {}

    def add(self, chunk: Chunk) -> None:
        if chunk.text:
            self._pieces.append(chunk.text)
        if step := chunk.step:
            place = self._step_places.setdefault(step.id, len(self._pieces))
            self._pieces[place : place + 1] = [step]

    def parts(self) -> list[str | Step]:
        """Return the pieces with adjacent text joined, so a split escape sequence is whole."""
        parts: list[str | Step] = []
        for is_text, group in groupby(self._pieces, lambda piece: isinstance(piece, str)):
            pieces = list(group)
            parts += ["".join(map(str, pieces))] if is_text else pieces
        return parts


class TaskWatch:
    def __init__(
        self, owner: Widget, network: NetworkState, task_id: str, changed: Callable[[], None]
    ) -> None:
        self.task_id = task_id
        self.task: Task | None = None
        self.live = ShownOutput()
        self._receipt: Verification | None = None
        self.problem: AnetError | None = None
        self._owner = owner
        self._network = network
        self._changed = changed
        self._stream: Worker[None] | None = None
        self._loaded = asyncio.Event()
        self._closed = False
        self._reload = Coalesced(owner, self._load)
        self._reload.request()

    @property
    def receipt(self) -> Verification:
        """The result of verifying the receipt locally, cached for each copy of the task."""
        assert self.task
        self._receipt = self._receipt or verify_result(self.task)
        return self._receipt

    def notice(self, event: Event) -> None:
        task = self.task
        if event.task:
            stale = event.task.id == self.task_id and (
                not task or event.task.version > task.version
            )
        elif event.node:  # A node that returns can stream again.
            stale = task is not None and task.node_id == event.node.id and not task.state.ended
        else:
            stale = is_fresh_start(event)
        if stale:
            self._reload.request()

    def close(self) -> None:
        self._closed = True
        if self._stream:
            self._stream.cancel()

    async def _load(self) -> None:
        try:
            task = await self._network.hub.task(self.task_id)
        except AnetError as error:
            self.problem = error
            if error.reason is Reason.TASK_NOT_FOUND:  # It has been pruned.
                self.task = None
        else:
            if self.task and self.task.attempt != task.attempt:
                self.live = ShownOutput()
            self.task, self.problem, self._receipt = task, None, None
            self._loaded.set()
            streaming = self._stream is not None and not self._stream.is_finished
            if task.state is State.RUNNING and not (streaming or self._closed):
                self._stream = self._owner.run_worker(self._show_output)
        if not self._closed:
            self._changed()

    async def _show_output(self) -> None:
        assert self.task
        source = TaskSource(self._changes, lambda task: self._network.hub.output(task.id))
        async with TaskFollower(source, self.task) as follower:
            # Whatever cuts the stream also brings an event, and the banner or the task says why.
            async for event in follower:
                if isinstance(event, NewAttempt):
                    self.live = ShownOutput()
                elif isinstance(event, Chunk):
                    self.live.add(event)
                else:
                    continue
                self._changed()

    async def _changes(self, task: Task) -> AsyncGenerator[Task, None]:
        while True:
            await self._loaded.wait()
            self._loaded.clear()
            yield self.task or task
