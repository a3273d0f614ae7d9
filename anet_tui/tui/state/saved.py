"""What the control room saves in the home: preferences, the user's place, and unsent text."""

import contextlib
import hashlib
import json
import threading
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hub.protocol.errors import AnetError, Reason
from node.home import Home

Section = dict[str, dict[str, Any]]


class Memory:
    """Saved bookmarks and drafts. Only changes are written, so control rooms can share a home."""

    def __init__(self, home: Home | None) -> None:
        self._file = home.path / "control-room.state.json" if home else None
        self._known = self._read()
        self._writing = threading.Lock()

    def recall(self, section: str) -> Section:
        return dict(self._known.get(section, {}))

    def keep(self, **sections: Mapping[str, dict[str, Any]]) -> None:
        """Save the entries that have changed, and remove the empty ones."""
        from node.home_files import write_private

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


class Preferences:
    def __init__(self, home: Home | None) -> None:
        self._file = home.path / "control-room.json" if home else None
        try:
            stored = self._file.read_bytes() if self._file and self._file.exists() else b"{}"
            self._values = {**json.loads(stored)}
        except (OSError, ValueError, TypeError):
            raise AnetError(
                Reason.BAD_CONFIG,
                f"{self._file} is not a readable JSON object; correct or delete that file.",
            ) from None

    @property
    def theme(self) -> str:
        return str(self._values.get("theme") or "")

    def remember(self, **values: object) -> None:
        from node.home_files import write_private

        self._values |= values
        if self._file is None:
            return
        try:
            write_private(self._file, json.dumps(self._values, indent=2).encode() + b"\n")
        except OSError as error:
            raise AnetError(
                Reason.STORAGE_FAILED,
                f"{self._file} cannot be written ({error.strerror}), so this choice lasts only "
                "until you quit.",
            ) from None


@dataclass
class Draft:
    text: str = ""
    _message_ids: dict[str, str] = field(default_factory=dict)

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Draft":
        return cls(str(saved.get("text", "")), dict(saved.get("message_ids", {})))

    def saved(self) -> dict[str, Any]:
        return {"text": self.text, "message_ids": dict(self._message_ids)} if self.text else {}

    def message_id(self, *request: object) -> str:
        """Return a stable id for the request, as a send whose reply was lost may have arrived."""
        digest = hashlib.sha256(ascii(request).encode()).hexdigest()
        return self._message_ids.setdefault(digest, uuid.uuid4().hex)

    def sent(self, text: str) -> None:
        self.text = self.text.removeprefix(text)
        self._message_ids.clear()
