"""Where one run keeps everything."""

import json
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Folder:
    path: Path

    def __truediv__(self, name):
        return self.path / name

    def save(self, name, value):
        (fresh := self.path / f"{name}.new").write_text(json.dumps(value))
        fresh.replace(self.path / f"{name}.json")

    def load(self, name):
        return json.loads((self.path / f"{name}.json").read_text())

    def mark_done(self, number):
        file = os.open(self.path / "done", os.O_WRONLY | os.O_CREAT, 0o600)
        os.pwrite(file, b"x", number)
        os.close(file)

    def done(self):
        """The numbers of the errands that their sender has seen through."""
        marks = self._marks()
        return {number for number, mark in enumerate(marks) if mark}

    def count_done(self):
        return self._marks().count(b"x")

    def _marks(self):
        file = self.path / "done"
        return file.read_bytes() if file.exists() else b""
