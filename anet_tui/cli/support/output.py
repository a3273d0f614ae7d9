"""Prints results to stdout and all else to stderr. Raw results are filtered only on a terminal."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Annotated, NamedTuple

import typer

from anet_tui.formatting.safe_text import safe, safe_json, safe_line

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    NEEDS_SOMEONE = 3
    WAIT_RAN_OUT = 4


_mid_line = False
_writes = 0


def writes() -> int:
    """Return how many times the command has written a result or a note."""
    return _writes


def _write(text: str) -> None:
    global _mid_line, _writes
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()
    if text:
        _mid_line, _writes = not text.endswith("\n"), _writes + 1


def note(text: str) -> None:
    """Print to stderr on its own line, adding nothing to stdout. Write errors are ignored."""
    global _mid_line, _writes
    apart = stat.S_ISREG(os.fstat(1).st_mode) and not os.path.sameopenfile(1, 2)
    print("\n" * (_mid_line and not apart) + safe(text), file=sys.stderr, flush=True)
    _mid_line, _writes = False, _writes + 1


def print_text(text: str) -> None:
    _write(safe(text) + "\n")


def print_json(value: object, *, indent: int | None = 2) -> None:
    _write(safe_json(value, indent) + "\n")


def print_answer(as_json: bool, value: object, text: str) -> None:
    """Print `value` for --json, and otherwise `text`."""
    return print_json(value) if as_json else print_text(text)


def print_piece(text: str) -> None:
    _write(safe(text) if sys.stdout.isatty() else text)


def print_result(text: str) -> None:
    print_piece(text)
    if sys.stdout.isatty() and _mid_line:
        _write("\n")


class Indented(NamedTuple):
    prefix: str
    text: str


def _cell(value: object) -> str:
    if isinstance(value, Indented):
        return value.prefix + safe_line(value.text)
    return safe_line("-" if value is None else str(value))


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Print aligned columns, or with no rows the note `empty`. On a terminal, cut the last."""
    from rich.cells import cell_len, set_cell_size

    table = [list(heading), *(list(map(_cell, row)) for row in rows)]
    if empty and len(table) == 1:
        note(empty)
        return
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)][:-1]
    room = max(shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths), 20)
    lines = []
    for *cells, last in table:
        if sys.stdout.isatty() and cell_len(last) > room:
            last = set_cell_size(last, room - 1) + "…"
        lines.append("  ".join([*map(set_cell_size, cells, widths), last]).rstrip())
    _write("\n".join(lines) + "\n")
