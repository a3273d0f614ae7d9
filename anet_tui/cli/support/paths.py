"""Checks and clear errors for paths given on the command line."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from hub.protocol.errors import AnetError, Reason


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AnetError(
            Reason.INVALID_INPUT, f"{path} cannot be read ({error.strerror}); check the path."
        ) from None


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"{path} cannot be written ({error.strerror}); choose another place.",
        ) from None


def require_empty(folder: Path) -> None:
    with writing(folder):
        if folder.exists() and any(folder.iterdir()):
            raise AnetError(Reason.WRONG_STATE, f"{folder} is not empty; name a new folder.")
