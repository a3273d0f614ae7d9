"""Marks where a signal may end a command at once. It avoids importing asyncio, to start fast."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Signals:
    blocked = False
    """Whether the command waits outside its event loop, where no cancellation reaches it."""
    pending: int | None = None
    """A signal that the command's coroutine has not been told of yet."""


@contextlib.contextmanager
def writing_output() -> Iterator[None]:
    """Let a signal exit at once during a write, which a pager can block forever."""
    before, Signals.blocked = Signals.blocked, True
    try:
        yield
    finally:
        Signals.blocked = before


@contextlib.contextmanager
def waiting_for_input() -> Iterator[None]:
    """Let a signal exit at once during a prompt, or a read from stdin or a pipe."""
    with writing_output():
        if Signals.pending:
            raise SystemExit(128 + Signals.pending)
        yield


def read_input(descriptor: int, most: int) -> bytes:
    """Read up to `most` bytes in pieces. A file's own `read` can miss a signal and wait on."""
    data = bytearray()
    with waiting_for_input():
        while len(data) < most and (piece := os.read(descriptor, min(most - len(data), 1 << 20))):
            data += piece
    return bytes(data)


def handle_signals(handler: Callable[[int, object], None]) -> None:
    """Set the handler for the ending signals, except ignored ones, as under nohup."""
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, handler)


def exit_on_signals() -> None:
    """Make SIGTERM and SIGHUP raise outside an event loop, as Ctrl-C does, so `finally` runs."""

    def leave(number: int, frame: object) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Both a terminal and its shell send one.
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    handle_signals(leave)
