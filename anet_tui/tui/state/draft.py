"""Text that has not reached the hub yet."""

import hashlib
import uuid
from dataclasses import dataclass, field
from typing import Any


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
        """The same id for the same request: a send whose answer was lost may have arrived."""
        digest = hashlib.sha256(ascii(request).encode()).hexdigest()
        return self._message_ids.setdefault(digest, uuid.uuid4().hex)

    def sent(self, text: str) -> None:
        self.text = self.text.removeprefix(text)
        self._message_ids.clear()
