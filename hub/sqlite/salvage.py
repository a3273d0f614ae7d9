"""Read the intact tables of a database that may be damaged, without changing it."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from hub.sqlite.files import snapshot
from hub.sqlite.writer import Row


class Salvage:
    def __init__(self, reader: sqlite3.Connection) -> None:
        self._reader = reader
        reader.row_factory = sqlite3.Row

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: Path, *tables: str) -> Iterator["Salvage | None"]:
        """Open the file, or yield None if it or any of `tables` is damaged. Others may be."""
        with contextlib.ExitStack() as stack:
            try:
                salvage = cls(stack.enter_context(snapshot(path)))
            except sqlite3.Error:
                yield None
            else:
                yield salvage if salvage.is_sound(*tables) else None

    def is_sound(self, *tables: str) -> bool:
        try:
            return all(
                self._reader.execute(f"PRAGMA integrity_check({table})").fetchone()[0] == "ok"
                for table in tables
            )
        except sqlite3.Error:
            return False

    def rows(self, sql: str, /, **parameters: object) -> Iterator[Row]:
        return map(dict, self._reader.execute(sql, parameters))

    def one(self, sql: str, /, **parameters: object) -> Row | None:
        return next(self.rows(sql, **parameters), None)
