"""Save the files that a remote agent returns, under safe names and without overwriting."""

import contextlib
import itertools
from pathlib import Path

from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.signing import content_id
from hub.protocol.tasks.files import FileRef, harmless_names
from node.gateway.client.replies import ReturnedFile


def save_files(files: list[ReturnedFile], folder: Path) -> list[Path]:
    labels = [
        build(FileRef, name=file.name, size=len(file.content), cid=content_id(file.content))
        for file in files
    ]
    named = zip(harmless_names(labels), files, strict=True)
    try:
        return [_save(folder, name, file.content) for name, file in named]
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"The answer's files cannot be written to {folder} ({error.strerror}); "
            "see to that, then ask again.",
        ) from None


def _save(folder: Path, name: str, content: bytes) -> Path:
    """Save under the first free name, since the file cannot be fetched again."""
    folder.mkdir(parents=True, exist_ok=True)
    path, numbers = folder / name, itertools.count(2)
    while True:
        with contextlib.suppress(FileExistsError), path.open("xb") as saved:
            saved.write(content)
            return path
        path = folder / f"{next(numbers)}-{name}"
