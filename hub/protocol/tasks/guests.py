"""Guests: people without an account, whose requests a channel or the gateway forwards."""

import re
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from hub.protocol.base import Model, Name
from hub.protocol.nodes.inbound import Participant

_Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_]{1,64}$")]
_Value = Annotated[str, StringConstraints(max_length=1_000)]
_Short = Annotated[str, StringConstraints(min_length=1, max_length=128)]
_ENVELOPE_TAG = re.compile(r"<(?=\s*(?:/\s*)?channel)", re.IGNORECASE)


def escape_envelope(text: str) -> str:
    """Escape `<channel>` tags, and nothing else, so that text cannot leave its envelope."""
    return _ENVELOPE_TAG.sub("&lt;", text)


class Guest(Model):
    """A sender without an account. Their task has at most the rights of its forwarder."""

    source: _Word = Field(description="The way that they came: `telegram`, `gateway`.")
    id: _Short = Field(description="Who they are there.")
    name: _Short
    standing: Literal["owner", "admitted", "stranger"] = Field(
        description="Only a stranger is judged by the node's inbound policy."
    )
    folder: _Value | None = Field(
        None, description="Where the agent starts, if that is inside its working directory."
    )
    envelope: dict[_Word, _Value] | None = Field(
        None, max_length=32, description="Attributes of the `<channel>` that the agent is shown."
    )
    needs_tools: bool = Field(False, description="Only their channel's tools can answer them.")

    @property
    def label(self) -> Name:
        return f"{self.source}:{self.name}"

    @property
    def peer_id(self) -> Name:
        """The guest's id in `anet peers`. It never equals an account's or a node's id."""
        return f"guest:{self.source}:{self.id}"

    @property
    def participants(self) -> list[Participant]:
        stranger = self.standing == "stranger"
        return [Participant(sender_id=self.peer_id, user_id=self.peer_id)] if stranger else []
