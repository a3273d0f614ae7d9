"""Wire models of the credit ledger. Credits are whole numbers on one hub, not real money."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from hub.protocol import limits
from hub.protocol.base import Model, Name, Sentence

Credits = Annotated[int, Field(ge=1, le=limits.CREDITS, strict=True)]
EntryKind = Literal["grant", "hold", "release", "return", "redeem"]


class Grant(Model):
    node: Name = Field(description="An alias in the caller's network, or any AID on the hub.")
    amount: Credits
    reference: Name = Field(description="Repeating it grants nothing more.")


class Signed(Model):
    """An order signed with a node's key."""

    jws: Sentence


class LedgerEntry(Model):
    """One transaction's effect on one node."""

    seq: int
    at: datetime
    kind: EntryKind
    change: int = Field(description="Of its balance.")
    held_change: int
    peer: str | None = Field(description="The other side's AID.")
    task_id: str | None
    reference: str | None


class LedgerQuery(Model):
    node: Name | None = Field(None, description="A node's own token need not name it.")
    limit: int = Field(50, ge=0, le=limits.PAGE_ROWS)
    cursor: Name | None = None


class Balance(Model):
    aid: str
    network: str
    asset: Literal["credit"] = "credit"
    balance: int = Field(description="What it can spend.")
    held: int = Field(description="What it has paid for work that has not ended.")
    entries: list[LedgerEntry] = Field(description="Newest first.")
    next_cursor: str | None
