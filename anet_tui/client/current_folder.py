"""Gets the current folder, with a clear error if it has been deleted."""

from pathlib import Path

from hub.protocol.errors import AnetError, Reason


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise AnetError(
            Reason.INVALID_INPUT,
            "The current folder has been deleted; go to another one, or give a full path.",
        ) from None


def absolute(path: Path) -> Path:
    return path if path.is_absolute() else current_folder() / path
