"""Wire models of an account's storage use, its quota, and uploads that no task uses."""

import re
from typing import Annotated, Literal

from pydantic import Field

from hub.protocol import limits
from hub.protocol.base import Model, Name
from hub.protocol.errors import AnetError, Reason

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
_MOST_BYTES = 2**60

Quota = Annotated[int, Field(ge=0, le=_MOST_BYTES)] | Literal["none", "default"]


class Storage(Model):
    used: int = Field(description="In bytes.")
    quota: int | None = Field(description="In bytes. Absent if there is no limit.")

    @property
    def full(self) -> bool:
        return self.quota is not None and self.used >= self.quota

    @property
    def text(self) -> str:
        limit = ", no limit" if self.quota is None else f" of {size_text(self.quota)}"
        return size_text(self.used) + limit


class QuotaChange(Model):
    quota: Quota = Field(description="Bytes, `none` for no limit, or `default`.")


class UploadPlan(Model):
    """The files that a send is about to upload."""

    to: Name = Field(description="The node that they are for.")
    size: int = Field(0, ge=0, le=_MOST_BYTES, description="Of all of them, in bytes.")


class UploadClearing(Model):
    cids: list[Name] | None = Field(
        None, max_length=limits.FILES_PER_MESSAGE, description="Those of a send that has failed."
    )


class Cleared(Model):
    files: int
    size: int


def size_text(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{f'{size / 1024**power:.1f}'.removesuffix('.0')} {_UNITS[power]}"


def quota_text(quota: int | None) -> str:
    return "no limit" if quota is None else size_text(quota)


def quota_in(typed: str) -> Quota:
    """Parse a quota such as `500M`, `none` or `default`. Units are powers of 1,024."""
    word = typed.strip().lower()
    if word == "none":
        return "none"
    if word in ("default", "0"):
        return 0 if word == "0" else "default"
    if found := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,6})?) ?([kmgt])(?:i?b)?", word):
        return int(float(found[1]) * 1024 ** (1 + "kmgt".index(found[2])))
    raise AnetError(
        Reason.INVALID_INPUT,
        f"{typed[:40]!r} is no quota; give a size such as 500M or 10G, `none` or `default`.",
    )
