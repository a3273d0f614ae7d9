"""Wire models of the directory: the profile a node uploads, and the entries others look up."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from hub.protocol.base import Model, Name
from hub.protocol.identity.keys import KeyLog
from hub.protocol.nodes.inbound import InboundPolicy

CARD_BYTES = 64 * 1024

Card = dict[str, Any]
"""An A2A AgentCard, kept as it was signed."""


class Listing(Model):
    """The owner's settings for the node's agent card."""

    published: bool = Field(False, description="Whether other networks can find and reach it.")
    description: Annotated[str, StringConstraints(max_length=2_000)] = ""
    tags: list[Name] = Field([], max_length=20)


class NodeProfile(Model):
    key_log: KeyLog
    card: Card
    published: bool
    gatekeeping: InboundPolicy


class Entry(Model):
    """A node's directory entry. Do not trust `card` until `verify_card` accepts it."""

    aid: str
    alias: str | None = Field(description="Only for a node of the reader's own network.")
    card: Card | None
    key_log: KeyLog
    published: bool
    online: bool
    last_seen_at: datetime | None


class EntryFilter(Model):
    unpublished: bool = Field(False, description="Also the other nodes of one's own network.")
    limit: int = Field(20, ge=1, le=100)
    cursor: Name | None = None


class EntryPage(Model):
    entries: list[Entry]
    next_cursor: str | None
