"""Read and write the home's files, which are private, written atomically and hand-editable."""

import contextlib
import io
import json
import os
import re
import stat
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from dotenv.parser import parse_stream
from pydantic import AfterValidator, BaseModel, ValidationError

from hub.protocol import limits
from hub.protocol.base import M, describe_problems
from hub.protocol.errors import AnetError, Reason
from hub.support.open_files import ran_out

_LARGEST_FILE = 4 * limits.MIB
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def _absolute(path: Path) -> Path:
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on an unknown user)
    if not path.is_absolute():
        raise ValueError("should be a full path, starting with / or ~")
    return path


FullPath = Annotated[Path, AfterValidator(_absolute)]


class _Flaw(Exception):
    """A problem in a file. Its message completes a sentence that starts with the file's name."""


def read_model(path: Path, model: type[M]) -> M:
    return read_document(path, model, partial(json.loads, object_pairs_hook=_without_repeats))


def read_or_default(path: Path, model: type[M]) -> M:
    return read_model(path, model) if path.exists() else model()


def read_document(path: Path, model: type[M], parse: Callable[[bytes], object]) -> M:
    with _reading(path):
        content = parse(_content(path))
        if not isinstance(content, dict):
            raise _Flaw("should hold one JSON object, in braces")
        parsed = model.model_validate(content)
        _refuse_near_misses(parsed)
        return parsed


def read_variables(path: Path) -> dict[str, str]:
    """Read a `.env` file, if it exists. `$NAME` in a value is not expanded."""
    variables = {}
    with _reading(path):
        text = _content(path).decode("utf-8-sig") if path.exists() else ""
        for key, value, (source, line), failed in parse_stream(io.StringIO(text, newline=None)):
            if key is None and not failed:  # A comment, or the end.
                continue
            if value is None or "\0" in value or not _VARIABLE.fullmatch(key or ""):
                line += source.count("\n", 0, len(source) - len(source.lstrip()))
                raise _Flaw(f"has something other than NAME=VALUE on line {line}")
            variables[str(key)] = value
    return variables


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
        return
    except _Flaw as flaw:
        problem = str(flaw)
    except OSError as error:
        if shortage := ran_out(error):
            raise shortage from None
        problem = f"cannot be read ({error.strerror})"
    except json.JSONDecodeError as error:
        problem = f"is not valid JSON (line {error.lineno}, column {error.colno}: {error.msg})"
    except tomllib.TOMLDecodeError as error:
        problem = f"is not valid TOML: {error}"
    except UnicodeDecodeError:
        problem = "is not saved as UTF-8"
    except ValidationError as error:
        problem = f"has a wrong value ({describe_problems(error.errors())})"
    except AnetError as error:
        problem = f"has a wrong value ({error.message})"
    except (RecursionError, ValueError):
        problem = "is nested too deeply, or holds a number that is too long"
    raise AnetError(Reason.BAD_CONFIG, f"{path} {problem}; correct that file and try again.")


def _content(path: Path) -> bytes:
    found = path.stat()
    if not stat.S_ISREG(found.st_mode) or found.st_size > _LARGEST_FILE:
        raise _Flaw(f"is not a plain file of at most {_LARGEST_FILE // limits.MIB} MiB")
    return path.read_bytes()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content and content[key] != value:
            raise _Flaw(f"gives {key!r} two different values")
        content[key] = value
    return content


def _refuse_near_misses(parsed: BaseModel) -> None:
    """Reject misspelled keys such as `Hub` for `hub`, which would be silently ignored."""

    def letters(key: str) -> str:
        return "".join(filter(str.isalnum, key.lower()))

    keys = (field.alias or name for name, field in type(parsed).model_fields.items())
    known = {letters(key): key for key in keys}
    for key in parsed.model_extra or ():
        if letters(key) in known:
            raise _Flaw(f"has {key!r}, which should be spelled {known[letters(key)]!r}")
    for _, value in parsed:
        if isinstance(value, BaseModel):
            _refuse_near_misses(value)


def write_model(path: Path, model: BaseModel) -> None:
    write_private(path, model.model_dump_json(indent=2).encode() + b"\n")


def write_private(path: Path, content: bytes) -> None:
    try:
        _replace(path, content)
    except OSError as error:
        raise ran_out(error) or AnetError(
            Reason.STORAGE_FAILED,
            f"{path} cannot be written ({error.strerror}); check that disk's space and rights.",
        ) from None


def _replace(path: Path, content: bytes) -> None:
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".writing-")  # mode 0600
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make a rename inside `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
