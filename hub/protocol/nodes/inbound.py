"""The inbound policy, which decides who may send tasks to a node.

The node stores and enforces it. The hub applies it to a copy, so a sender gets an answer at once,
even while the node is offline.
"""

from collections.abc import Iterable
from enum import Enum
from typing import Literal

from pydantic import Field

from hub.protocol.base import Model, Name, build
from hub.protocol.payments.skills import SkillId, Terms

Policy = Literal["closed", "approve", "open"]
Standing = Literal["allow", "trust", "deny"]


class Participant(Model):
    """Someone who wrote a task, forwarded it, or sent one of its parent tasks."""

    sender_id: Name
    user_id: Name


class Inbound(Model):
    policy: Policy = "approve"
    peers: dict[Name, Standing] = Field(
        default_factory=dict, max_length=1_000, description="By AID or user id."
    )
    max_pending: int = Field(200, ge=0, le=10_000)
    max_pending_per_peer: int = Field(3, ge=0, le=10_000)
    pending_hours: float = Field(72, gt=0, le=24 * 366)


class InboundChange(Model):
    policy: Policy | None = None
    peers: dict[Name, Standing | None] = Field({}, max_length=100, description="None removes one.")

    def applied_to(self, inbound: Inbound) -> Inbound:
        peers = {
            peer: standing for peer, standing in (inbound.peers | self.peers).items() if standing
        }
        return build(
            Inbound, **dict(inbound) | {"policy": self.policy or inbound.policy, "peers": peers}
        )


class Ruling(Enum):
    """The result of a policy check, ordered from the most permissive to the strictest."""

    OWNER = 0
    PEER = 1
    PUBLIC = 2
    HOLD = 3
    NOT_ACCEPTING = 4
    DENIED = 5

    @property
    def admits(self) -> bool:
        return self.value < Ruling.HOLD.value

    @property
    def refuses(self) -> bool:
        return self.value > Ruling.HOLD.value


class InboundPolicy(Model):
    inbound: Inbound = Field(default_factory=Inbound)
    acts: bool = Field(True, description="Whether a task can make its runtime do more than answer.")
    by_hand: bool = Field(False, description="Whether it has no runtime at all.")
    skills: dict[SkillId, Terms] = Field(default_factory=dict, max_length=100)

    def serves(self, skill: str, others: list[Participant]) -> bool:
        """Return whether they may call the skill. Any policy allows it, but not if denied."""
        if skill not in self.skills or self.ruling(others) is Ruling.DENIED:
            return False
        peers = self.inbound.peers
        known = all(each.sender_id in peers or each.user_id in peers for each in others)
        return known or not self.skills[skill].allow_only

    def ruling(self, others: Iterable[Participant]) -> Ruling:
        """Check each participant other than the owner, and return the strictest result."""
        return max(
            map(self._ruling_for, others), key=lambda ruling: ruling.value, default=Ruling.OWNER
        )

    def _ruling_for(self, other: Participant) -> Ruling:
        peers, policy = self.inbound.peers, self.inbound.policy
        standings = peers.get(other.sender_id), peers.get(other.user_id)
        if "deny" in standings:
            return Ruling.DENIED
        standing = standings[0] or standings[1]
        if standing == "trust":
            return Ruling.PEER
        if standing is None and policy == "closed":
            return Ruling.NOT_ACCEPTING
        if self.acts or (standing is None and policy == "approve"):
            return Ruling.HOLD
        return Ruling.PEER if standing else Ruling.PUBLIC


class InboundOrder(Model):
    node: Name
    change: InboundChange = Field(InboundChange(), description="Without one, it is only read.")
