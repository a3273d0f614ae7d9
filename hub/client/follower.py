"""Follow one task through its attempts, and through outages of its hub and its node.

    async with TaskFollower(source, task) as follower:
        async for event in follower:
            match event:
                case Chunk(text=text):
                    print(text, end="")
                case NewAttempt():
                    print("It starts again.")

The commands, the control room, channels, the gateway and A2A streams only render these events.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Generic, Self, TypeAlias, TypeVar

from hub.client.outages import Disconnected, reconnecting
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Chunk, TaskSummary
from hub.support.background import Background

T = TypeVar("T", bound=TaskSummary)


@dataclass(frozen=True)
class TaskSource(Generic[T]):
    """Where a follower learns of a task: over HTTP, from an event stream, or inside the hub."""

    changes: Callable[[T], AsyncGenerator[T, None]]
    """Yields the task after each change to the given copy, and now and then as it stands."""
    output: Callable[[T], AsyncGenerator[Chunk, None]] | None = None
    """Yields the running attempt's output from its start, and ends with the run."""
    retry_if: Callable[[AnetError], bool] = lambda _: False
    """The errors after which `changes` is called again. The follower raises any other."""


@dataclass(frozen=True)
class Changed(Generic[T]):
    """The task has a new version. This is also the first event, with no `before`."""

    task: T
    before: T | None

    @property
    def moved(self) -> bool:
        """Whether its state or its attempt is new."""
        before, task = self.before, self.task
        return not before or (before.state, before.attempt) != (task.state, task.attempt)


@dataclass(frozen=True)
class Unchanged(Generic[T]):
    """The task has stood still for a while. What it says of its node may be newer."""

    task: T


@dataclass(frozen=True)
class NewAttempt:
    """The output so far is void, as after a retry, a pause or an answer. `Changed` comes next."""

    had_text: bool


@dataclass(frozen=True)
class OutputCut:
    """The live output has broken off. It resumes at the same place, if the run still goes on."""

    error: AnetError


TaskEvent: TypeAlias = Changed[T] | Unchanged[T] | NewAttempt | Chunk | OutputCut | Disconnected


@dataclass
class _Position:
    """How much of one attempt's output has been passed on."""

    characters: int = 0
    steps: int = 0
    cut_by: Reason | None = None


class TaskFollower(Generic[T]):
    """Iterates over a task's events, up to the first copy of it for which `until` holds.

    No piece of output comes twice. When a run ends, its unread output is dropped; with `drain` it
    comes first, for a viewer that cannot replace what it has shown.
    """

    def __init__(
        self,
        source: TaskSource[T],
        task: T,
        *,
        until: Callable[[T], bool] = lambda task: task.state.ended,
        drain: bool = False,
    ) -> None:
        self.task = task
        """The copy in the latest event."""
        self._source, self._until, self._drain = source, until, drain
        self._text: list[str] = []
        # A short queue makes a fast node wait for a slow viewer. None ends it.
        self._events: asyncio.Queue[TaskEvent[T] | Exception | None] = asyncio.Queue(4)
        self._background = Background()

    async def __aenter__(self) -> Self:
        self._events.put_nowait(Changed(self.task, None))
        self._background.start(self._produce(), "Following a task")
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._background.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> TaskEvent[T]:
        event = await self._events.get()
        if event is None:
            raise StopAsyncIteration
        if isinstance(event, Exception):
            try:
                raise event
            finally:
                del event  # Or it and its traceback would keep each other, and the text, alive.
        if isinstance(event, Changed | Unchanged):
            self.task = event.task
        elif isinstance(event, NewAttempt):
            self._text.clear()
        elif isinstance(event, Chunk):
            self._text.append(event.text)
        return event

    @property
    def text(self) -> str:
        """This attempt's text, in the events so far."""
        return "".join(self._text)

    def rest_of(self, result: str) -> str | None:
        """What `result` adds to `text`. None if it does not continue that, but replaces it."""
        text = self.text
        return result[len(text) :] if result.startswith(text) else None

    def ending(self, result: str, gap: str) -> str:
        """What to append to `text` so that it ends with `result`, after `gap` if that is new."""
        if (rest := self.rest_of(result)) is not None:
            return rest
        # An agent's result may be only the closing part of what it has streamed.
        return "" if self.text.rstrip().endswith(result.rstrip()) else gap + result

    async def _produce(self) -> None:
        try:
            await self._watch(self.task)
        except Exception as error:
            await self._events.put(error)
        else:
            await self._events.put(None)

    async def _watch(self, task: T) -> None:
        source, put, position = self._source, self._events.put, _Position()
        reading: asyncio.Task[None] | None = None
        changes = reconnecting(lambda: source.changes(task), source.retry_if)
        async with contextlib.aclosing(changes):
            while not self._until(task):
                # Only on fresh news of the task, since a new attempt would replay other output.
                live = task.state is State.RUNNING and task.readable
                if source.output and live and (reading is None or reading.done()):
                    read = self._read(source.output(task), position)
                    reading = self._background.start(read, "Reading a task's output")
                while isinstance(later := await anext(changes), Disconnected):
                    await put(later)
                before, task = task, later
                change = Changed(task, before)
                if reading and change.moved:
                    if not self._drain:
                        reading.cancel()
                    await asyncio.wait([reading])
                if task.attempt != before.attempt:
                    await put(NewAttempt(had_text=position.characters > 0))
                    position = _Position()
                await put(Unchanged(task) if task.version == before.version else change)

    async def _read(self, chunks: AsyncGenerator[Chunk, None], position: _Position) -> None:
        """Pass on what lies beyond `position`, since every stream replays from the start."""
        characters = steps = 0
        try:
            async with contextlib.aclosing(chunks):
                async for chunk in chunks:
                    text = chunk.text[max(position.characters - characters, 0) :]
                    step = chunk.step if steps >= position.steps else None
                    characters, steps = characters + len(chunk.text), steps + bool(chunk.step)
                    if text or step:
                        await self._events.put(Chunk(text=text, step=step))
                        position.characters += len(text)
                        position.steps += bool(step)
                        position.cut_by = None
        except AnetError as error:
            if position.cut_by is not error.reason:
                position.cut_by = error.reason
                await self._events.put(OutputCut(error.bare()))
