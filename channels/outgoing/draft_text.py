"""A partial answer that the agent is still streaming."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from channels.markdown_escape import literal
from channels.models import Line
from channels.platform import Part, Platform

_SHOWN = 8_000  # Its markup is parsed anew for every edit.
_TAIL = 1_500


@dataclass
class DraftText:
    author: str
    task_id: str
    markdown: bool
    pieces: list[str] = field(default_factory=list)
    status: str = ""
    """What the agent is doing, or waiting for."""
    at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def text(self) -> str:
        self.pieces[:] = ["".join(self.pieces)]
        return self.pieces[0]

    def newest_part(self, platform: Platform) -> Part | None:
        text, markdown = self.text, self.markdown
        if len(text) > _SHOWN:
            text, markdown = f"…{text[-_TAIL:]}", False
        if self.status:
            text += f"\n\n… {literal(self.status) if markdown else self.status}"
        parts = platform.split(text, markdown) if text.strip() else []
        return parts[-1] if parts else None

    def as_line(self, line_id: int) -> Line:
        return Line(
            id=line_id,
            role="agent",
            author=self.author,
            text=self.text,
            markdown=self.markdown,
            task_id=self.task_id,
            delivery="writing",
            at=self.at,
        )
