"""A node's key log: the history of the keys that belong to its permanent id (AID)."""

import re
from typing import Annotated, Literal

from pydantic import Field

from hub.protocol.base import Model, Name

MOST_ROTATIONS = 255
AID = re.compile(r"bafkrei[a-z2-7]{52}")

Seconds = Annotated[int, Field(ge=0, le=2**37, description="Since 1970.")]


class Inception(Model):
    """The first event of a key log. Its hash is the node's AID."""

    type: Literal["icp"] = "icp"
    seq: Literal[0] = 0
    key: Name
    next_key_hash: Name


class Rotation(Model):
    """A key change. A separate rotation key signs it, so a working key cannot forge one."""

    type: Literal["rot"] = "rot"
    seq: int = Field(ge=1, le=MOST_ROTATIONS)
    previous: Name = Field(description="The hash of the event before.")
    key: Name = Field(description="The node's working key from now on.")
    rotation_key: Name = Field(description="The one that the event before had committed to.")
    next_key_hash: Name
    at: Seconds
    emergency: bool
    signature: Name


class KeyLog(Model):
    inception: Inception
    rotations: list[Rotation] = Field([], max_length=MOST_ROTATIONS)

    @property
    def events(self) -> list[Inception | Rotation]:
        return [self.inception, *self.rotations]

    def extends(self, earlier: "KeyLog") -> bool:
        return self.events[: len(earlier.events)] == earlier.events
