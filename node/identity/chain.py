"""A node's signed audit log, a hash chain. It holds hashes and ids, never a task's content."""

import time
from typing import Any, Literal

from pydantic import ConfigDict, Field

from hub.protocol.base import Model, Name
from hub.protocol.identity import signing
from hub.protocol.identity.keys import KeyLog
from hub.protocol.identity.signing import Signer, Statement

MOST_ENTRIES_AT_ONCE = 1_000

Tip = tuple[int, str]
"""The number and the id of a chain's last entry."""


class ChainEntry(Model):
    model_config = ConfigDict(extra="forbid")

    seq: int
    id: str
    prev_id: str | None
    event_type: str
    timestamp: int
    """Milliseconds since 1970."""
    signer_aid: str
    key: int
    payload: dict[str, Any]
    sig: str

    @property
    def statement(self) -> Statement:
        """The fields that `id` hashes and `sig` signs."""
        return self.model_dump(exclude={"id", "sig"})


class Head(Model):
    """A signed record of the chain's length and last entry at the time of export."""

    type: Literal["anet.head/1"] = "anet.head/1"
    aid: str
    length: int
    head_id: str | None
    sig: str


class ChainState(Model):
    key_log: KeyLog
    head: Head


class ChainQuery(Model):
    since: int | None = Field(None, ge=0, description="An entry's number; without, the latest.")
    limit: int = Field(50, ge=1, le=MOST_ENTRIES_AT_ONCE)
    event_type: Name | None = None
    peer: Name | None = None
    not_before: int = Field(0, ge=0, le=2**53, description="Milliseconds since 1970.")


def sign_head(signer: Signer, tip: Tip | None) -> Head:
    length, head_id = (tip[0] + 1, tip[1]) if tip else (0, None)
    head = Head(aid=signer.aid, length=length, head_id=head_id, sig="")
    signature = signing.sign(signer.key, head.model_dump(exclude={"sig"}))
    return head.model_copy(update={"sig": signature})


def next_entry(signer: Signer, last: Tip | None, event_type: str, payload: Statement) -> ChainEntry:
    statement: dict[str, Any] = {
        "seq": last[0] + 1 if last else 0,
        "prev_id": last[1] if last else None,
        "event_type": f"anet.{event_type}",
        "timestamp": time.time_ns() // 1_000_000,
        "signer_aid": signer.aid,
        "key": signer.key_number,
        "payload": dict(payload),
    }
    covered = signing.canonical(statement)
    signature = signing.encode(signer.key.sign(covered))
    return ChainEntry(**statement, id=signing.content_id(covered), sig=signature)
