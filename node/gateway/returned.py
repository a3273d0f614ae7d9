"""The files that a remote agent sends back. Their names choose no folder, and replace nothing."""

from pathlib import Path

from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.files import FileRef, harmless_names
from hub.protocol.signing import content_id
from node.gateway.remote import ReturnedFile


def save_files(files: list[ReturnedFile], folder: Path) -> list[Path]:
    labels = [
        build(FileRef, name=file.name, size=len(file.content), cid=content_id(file.content))
        for file in files
    ]
    paths = [folder / name for name in harmless_names(labels)]
    for file, path in zip(files, paths, strict=True):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as saved:
                saved.write(file.content)
        except OSError as error:
            raise AnetError(
                Reason.STORAGE_FAILED,
                f"{path} cannot be written ({error.strerror}); choose an empty folder.",
            ) from None
    return paths
