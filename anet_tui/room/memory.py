"""Where the user was and what they had typed, kept for the next start."""

import contextlib
import json
import threading
from collections.abc import Mapping
from typing import Any

from node.home import Home

Section = dict[str, dict[str, Any]]


class Memory:
    """Only what this control room changed is written, so two on one home keep each other's."""

    def __init__(self, home: Home | None) -> None:
        self._file = home.path / "control-room.state.json" if home else None
        self._known = self._read()
        self._writing = threading.Lock()

    def recall(self, section: str) -> Section:
        return dict(self._known.get(section, {}))

    def keep(self, **sections: Mapping[str, dict[str, Any]]) -> None:
        """An empty entry is removed."""
        from node.files import write_private

        with self._writing:
            changes = [
                (section, name, entry)
                for section, entries in sections.items()
                for name, entry in entries.items()
                if entry != self._known.get(section, {}).get(name, {})
            ]
            if not (changes and self._file):
                return
            stored = self._read()
            _apply(changes, stored)
            write_private(self._file, json.dumps(stored).encode())
            _apply(changes, self._known)

    def _read(self) -> dict[str, Section]:
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads(self._file.read_bytes()) if self._file else {}
            return {
                section: {name: dict(entry) for name, entry in entries.items()}
                for section, entries in stored.items()
            }
        return {}


def _apply(changes: list[tuple[str, str, dict[str, Any]]], to: dict[str, Section]) -> None:
    for section, name, entry in changes:
        to.setdefault(section, {})[name] = entry
        if not entry:
            del to[section][name]
