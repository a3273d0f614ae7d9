"""The stored state of an ACP session: its id and its cumulative usage."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from hub.protocol.reports import Usage


@dataclass
class Bookmark:
    session_id: str
    totals: Usage = field(default_factory=Usage)

    @classmethod
    def read(cls, text: str) -> Self:
        session_id, _, totals = text.partition("\n")
        return cls(session_id, Usage.model_validate_json(totals or "{}"))

    def __str__(self) -> str:
        if self.totals == Usage():
            return self.session_id
        return f"{self.session_id}\n{self.totals.model_dump_json()}"

    def advance(self, totals: Mapping[str, float]) -> Usage:
        """Store `totals` and return the increase. A lower total means the agent restarted it."""
        before = self.totals.model_dump()
        known = {name: before[name] or 0 for name in totals}
        self.totals = Usage.model_validate(before | dict(totals))
        return Usage.model_validate(
            {name: now - known[name] if now >= known[name] else now for name, now in totals.items()}
        )
