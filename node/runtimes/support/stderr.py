"""A program's stderr: its start goes to the node's log, and its end explains a failure."""

import signal
from pathlib import Path
from typing import Self

from hub.protocol.errors import AnetError, Reason
from node.runtimes.base import Turn
from node.runtimes.support.redact import quote_end, redact

LOGGED_LINES = 500
_KEPT_BYTES = 8 * 1024


class Stderr:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._lines_left = LOGGED_LINES
        self._unfinished_line = b""
        self._tail = b""
        self._overflowed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._overflowed:
            self._turn.log.info("stderr was too long to log in full; it ended: %s", self.tail)
        else:
            self._log(self._unfinished_line)

    @property
    def tail(self) -> str:
        return quote_end(self._tail.decode(errors="replace"), self._turn.env)

    def receive(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-_KEPT_BYTES:]
        if self._overflowed:
            return
        *lines, rest = (self._unfinished_line + data).split(b"\n", self._lines_left)
        self._lines_left -= len(lines)
        for line in lines:
            self._log(line)
        self._unfinished_line = rest[-_KEPT_BYTES:]
        self._overflowed = bool(rest) and not self._lines_left

    def failure(self, program: str, status: int, **facts: object) -> AnetError:
        if status < 0:
            ending = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            ending = f"exited with status {status}"
        said = f'saying "{self.tail}"' if self.tail else "with nothing on stderr"
        return AnetError(
            Reason.BACKEND_FAILED,
            f"{Path(program).name} {ending}, {said}; check the node's log, then retry the task.",
            **facts,
        )

    def _log(self, line: bytes) -> None:
        text = redact(line.decode(errors="replace"), self._turn.env).rstrip()
        if text:
            self._turn.log.info("stderr: %s", text if len(text) < 1000 else "…" + text[-1000:])
