"""Standard streams that behave alike for every command, whichever library writes to them."""

import io
import os
import sys
from typing import TYPE_CHECKING, NoReturn

from anet_tui.cli.support.signals import writing_output
from hub.protocol.errors import AnetError, Reason

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

PIPE_CLOSED = 141
"""As the shell reports a death by SIGPIPE."""


def guard_streams() -> None:
    """Replace closed standard streams with /dev/null, and avoid a traceback if one breaks."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # Or the next file or socket would get its number.
            _discard(number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r", closefd=False))
    sys.stdout = _as_text(_Results(1, "w", closefd=False), sys.stdout.encoding, "replace")
    sys.stderr = _as_text(_Notes(2, "w", closefd=False), sys.stderr.encoding, "backslashreplace")


def pipe_closed() -> NoReturn:
    _discard(1)  # Python flushes once more as it exits, and would complain.
    sys.exit(PIPE_CLOSED)


class _Results(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            with writing_output():
                return super().write(data)
        except (BrokenPipeError, ConnectionResetError):
            pipe_closed()
        except OSError as error:
            _discard(1)
            raise AnetError(
                Reason.STORAGE_FAILED,
                f"The output cannot be written ({error.strerror}); send it somewhere else.",
            ) from None
        except SystemExit:  # By a signal. The flush at the exit would wait for the reader again.
            _discard(1)
            raise


class _Notes(io.FileIO):
    """Stderr that ignores write errors, so that the command continues without its notes."""

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def _as_text(file: io.FileIO, encoding: str, errors: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BufferedWriter(file), encoding, errors, line_buffering=True)


def _discard(number: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    if null == number:
        os.set_inheritable(null, True)
    else:
        os.dup2(null, number)
        os.close(null)
