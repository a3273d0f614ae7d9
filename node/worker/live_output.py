"""A run's output so far, which the node keeps and replays to each viewer from the start."""

import asyncio
import codecs
import contextlib
import os
from collections.abc import AsyncGenerator
from pathlib import Path

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import KEEPALIVE_SECONDS
from hub.protocol.tasks.models import Chunk, Step
from hub.protocol.tasks.work import Attempt
from node.config.folder import NodeFolder

_BATCH_BYTES = 64 * 1024
_BATCH_STEPS = 50


def result_too_large() -> AnetError:
    return AnetError(
        Reason.RESULT_TOO_LARGE,
        f"The agent wrote more than the limit of {limits.RESULT_BYTES // limits.MIB} MiB; "
        "have it put the bulk in a file, then retry.",
    )


class Spool:
    """A file copy of a run's output. It is never synced, but survives a killed daemon."""

    def __init__(self, folder: NodeFolder, attempt: Attempt) -> None:
        self._folder = folder
        self._name = f"output-{attempt.file_name}"

    @property
    def _path(self) -> Path:
        return self._folder.path / self._name

    def append(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # A full disk must not end a good run.
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with os.fdopen(descriptor, "ab") as file:
                file.write(data)

    def read(self) -> str | None:
        return self._path.read_bytes().decode(errors="ignore") if self._path.exists() else None

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()


class LiveOutput:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._text = bytearray()
        self._steps: list[tuple[int, Step]] = []  # with where in the text each came
        self._changed = asyncio.Event()
        self._closed = False

    def write(self, text: str) -> None:
        data, room = text.encode(errors="replace"), limits.RESULT_BYTES - len(self._text)
        self._text += data[:room]
        self._spool.append(data[:room])
        self._notify()
        if len(data) > room:
            raise result_too_large()

    def step(self, step: Step) -> None:
        self._steps.append((len(self._text), step))
        self._notify()

    def close(self) -> None:
        self._closed = True
        self._notify()

    def text(self) -> str:
        return self._text.decode(errors="ignore")  # The limit may have split the last character.

    def final_steps(self) -> list[Step]:
        steps = [
            step.model_copy(update={"status": "failed"}) if step.status == "running" else step
            for step in {step.id: step for _, step in self._steps}.values()
        ]
        if len(steps) <= limits.STEPS_PER_RUN:
            return steps
        dropped = len(steps) - limits.STEPS_PER_RUN + 1
        notice = Step(id="earlier", title=f"{dropped} earlier steps are not kept", status="done")
        return [notice, *steps[dropped:]]

    async def follow(self) -> AsyncGenerator[list[Chunk], None]:
        """Yield all output in batches until the run ends, with empty ones as keep-alives."""
        decoder = codecs.getincrementaldecoder("utf-8")()
        position = next_step = 0
        while True:
            changed = self._changed
            batch: list[Chunk] = []
            end = min(len(self._text), position + _BATCH_BYTES)
            while len(batch) < _BATCH_STEPS:
                at, step = self._steps[next_step] if next_step < len(self._steps) else (end, None)
                if position < min(at, end):
                    batch.append(Chunk(text=decoder.decode(self._text[position : min(at, end)])))
                    position = min(at, end)
                if step is None or at > end:
                    break
                batch.append(Chunk(step=step))
                next_step += 1
            if batch:
                yield batch
            elif self._closed:
                return
            else:
                try:
                    async with asyncio.timeout(KEEPALIVE_SECONDS):
                        await changed.wait()
                except TimeoutError:
                    yield []

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
