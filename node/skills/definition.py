"""A node's skills, as kept in its `skills.json`."""

from typing import Self

import httpx
from pydantic import Field, model_validator

from hub.protocol.base import Model
from hub.protocol.payments.skills import CallSeconds, Offer, SkillId
from node.config.models import Argument
from node.local_address import is_loopback

UNIX = "unix://"


class Skill(Offer):
    command: list[Argument] = []
    url: Argument | None = Field(None, description="On loopback, or unix:///path/to/socket.")
    timeout: CallSeconds = 120

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("a skill needs either a command or a URL")
        if self.url and not _is_local(self.url):
            raise ValueError("the URL must be http:// on loopback, or unix:///path/to/socket")
        if self.args_schema is not None:
            from node.skills.arguments import check_schema

            check_schema(self.args_schema)
        return self


class Skills(Model):
    skills: dict[SkillId, Skill] = Field({}, max_length=100)


def _is_local(url: str) -> bool:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        return False
    if not 0 <= (address.port or 0) <= 65_535:
        return False
    return url.startswith(f"{UNIX}/") or (address.scheme == "http" and is_loopback(address.host))
