"""Wire models for full-text search of tasks and messages."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from hub.protocol.base import Model, Name
from hub.protocol.tasks.lifecycle import State

Kind = Literal["task", "message"]


class SearchQuery(Model):
    words: Name = Field(description="All must occur. No character has a special meaning.")
    kind: Kind | None = None
    node: Name | None = Field(None, description="Only what this node sent or was sent.")
    limit: int = Field(20, ge=1, le=100)
    cursor: Name | None = None


class Excerpt(Model):
    """The first match, with a little of what surrounds it, on one line."""

    before: str
    match: str
    after: str


class Hit(Model):
    kind: Kind
    id: str
    sender: str
    to: str
    state: State | None = Field(description="A task's.")
    title: str
    created_at: datetime
    found_in: Literal["text", "result", "remark", "detail"]
    excerpt: Excerpt


class SearchPage(Model):
    """A page of hits, newest first. A slow search may return a short page that is not the last."""

    hits: list[Hit]
    next_cursor: str | None
    indexing: bool = Field(description="Whether older items are yet to be indexed, and so missed.")
