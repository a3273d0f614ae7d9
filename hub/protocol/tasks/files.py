"""Files attached to a task. A file is identified by its hash; its name is only a label."""

import re
import unicodedata
from typing import Annotated

from pydantic import Field

from hub.protocol import limits
from hub.protocol.base import Model, Name

_NAME_BYTES = 200


class FileRef(Model):
    name: Name
    media_type: Name = "application/octet-stream"
    size: int = Field(ge=0, le=limits.FILE_BYTES)
    cid: str = Field(pattern=r"^b[a-z2-7]{58}$")


class PartialFile(FileRef):
    """A file from a run that did not complete its task."""

    attempt: int


Files = Annotated[list[FileRef], Field(max_length=limits.FILES_PER_MESSAGE)]


def harmless_names(files: list[FileRef]) -> list[str]:
    """Return a safe, unique and non-hidden file name for each file."""
    names: dict[str, str] = {}
    for file in files:
        last = unicodedata.normalize("NFC", re.split(r"[/\\]", file.name)[-1])
        plain = re.sub(r"[^\w .+-]", "_", last).encode()[-_NAME_BYTES:].decode(errors="ignore")
        name = plain.lstrip(" .-") or "file"
        while name.casefold() in names:
            name = f"{len(names)}-{name}"
        names[name.casefold()] = name
    return list(names.values())
