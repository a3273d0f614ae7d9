"""The backup's format: a zip file of the home's files, with a manifest that lists them."""

import contextlib
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import ValidationError

from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import MIB

_MANIFEST = "anet-backup.json"
_FORMAT = 1
_LARGEST_MANIFEST = 256 * MIB
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


class Manifest(Model):
    format: int = _FORMAT
    made_at: datetime
    home: Path
    hub: Literal["included", "elsewhere"]
    files: dict[str, int] = {}
    """Their sizes."""


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def pack(folder: Path, manifest: Manifest, target: Path) -> None:
    sizes = {str(path.relative_to(folder)): path.stat().st_size for path in files_in(folder)}
    target.touch(0o600)
    with target.open("wb") as file:
        with zipfile.ZipFile(
            file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as packed:
            packed.writestr(
                _MANIFEST, manifest.model_copy(update={"files": sizes}).model_dump_json()
            )
            for name in sizes:
                packed.write(folder / name, name)
        file.flush()
        os.fsync(file.fileno())


class Archive:
    def __init__(self, path: Path, packed: zipfile.ZipFile) -> None:
        self._path = path
        self._packed = packed
        self.manifest = self._read_manifest()

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: Path) -> Iterator["Archive"]:
        with _reading(path):
            packed = zipfile.ZipFile(path)
        with packed:
            with _reading(path):
                archive = cls(path, packed)
            yield archive

    @property
    def size(self) -> int:
        return sum(self.manifest.files.values())

    def check(self) -> None:
        with _reading(self._path):
            if name := self._packed.testzip():
                raise _unusable(self._path, f"is damaged (in {name!r:.80})")

    def unpack(self, folder: Path) -> None:
        for name in self.manifest.files:
            target = folder / name
            make_private_folders(target.parent)
            target.touch(0o600)
            with self._packed.open(name) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
                file.flush()
                os.fsync(file.fileno())

    def _read_manifest(self) -> Manifest:
        sizes = {member.filename: member.file_size for member in self._packed.infolist()}
        if not 0 < sizes.pop(_MANIFEST, 0) <= _LARGEST_MANIFEST:
            raise _unusable(self._path, "is not a backup of anet's")
        try:
            manifest = Manifest.model_validate_json(self._packed.read(_MANIFEST))
        except ValidationError:
            manifest = None
        if manifest is None or manifest.format != _FORMAT:
            raise AnetError(
                Reason.INVALID_INPUT,
                f"{self._path} was not written by an anet that this one can follow; "
                "upgrade anet, or use another backup.",
            )
        if manifest.files != sizes or not all(map(_stays_inside, sizes)):
            raise _unusable(self._path, "has been altered since it was made")
        return manifest


def make_private_folders(folder: Path) -> None:
    """Create the folder and missing parents as private. `mkdir` sets only the last one's mode."""
    for each in (*reversed(folder.parents), folder):
        if not each.exists():
            each.mkdir(mode=0o700)


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and str(path) == name and not {"/", "//", ".."} & set(path.parts)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unusable(path, f"cannot be read ({error.strerror})") from None
    except _BROKEN:
        raise _unusable(path, "is damaged, or is not a backup of anet's") from None


def _unusable(path: Path, problem: str) -> AnetError:
    return AnetError(
        Reason.INVALID_INPUT, f"{path} {problem}; name a file that `anet backup` wrote."
    )
