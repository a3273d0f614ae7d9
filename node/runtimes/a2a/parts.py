"""Convert between A2A parts and a run's text and files."""

import mimetypes
from collections.abc import Iterable
from pathlib import Path

from a2a.types import Part
from google.protobuf.json_format import MessageToDict

from hub.protocol import limits
from hub.protocol.a2a import data_text
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.signing import content_id
from hub.protocol.tasks.files import FileRef, harmless_names
from node.runtimes.base import FILES_IN, FILES_OUT, Turn


def parts_of(turn: Turn) -> list[Part]:
    folder = turn.env.get(FILES_IN)
    paths = sorted(Path(folder).glob("*")) if folder else []
    files = [
        Part(
            raw=path.read_bytes(),
            filename=path.name,
            media_type=mimetypes.guess_type(path.name)[0] or "application/octet-stream",
        )
        for path in paths
    ]
    return [Part(text=turn.text), *files]


def text_of(parts: Iterable[Part], between: str = "") -> str:
    """Join the text parts with `between`. Data and links go on their own lines."""
    pieces: list[str] = []
    after_text = True
    for part in parts:
        if not part.HasField("raw"):
            is_text = part.HasField("text")
            if pieces:
                pieces.append(between if is_text and after_text else "\n")
            pieces.append(_as_text(part))
            after_text = is_text
    return "".join(pieces)


def _as_text(part: Part) -> str:
    if part.HasField("data"):
        return data_text(MessageToDict(part.data))
    return part.text or part.url  # A link is passed on, never fetched.


def save_files(parts: Iterable[Part], turn: Turn) -> int:
    """Save the file parts to the turn's output folder, and return their count."""
    files = [part for part in parts if part.HasField("raw")]
    if len(files) > limits.FILES_PER_MESSAGE:
        raise AnetError(
            Reason.RESULT_TOO_LARGE,
            f"The agent sent over {limits.FILES_PER_MESSAGE} files; ask it for an archive.",
        )
    labels = [FileRef(name=_label(part), size=0, cid=content_id(b"")) for part in files]
    for part, name in zip(files, harmless_names(labels), strict=True):
        (Path(turn.env[FILES_OUT]) / name).write_bytes(part.raw)
    return len(files)


def _label(part: Part) -> str:
    return part.filename[-150:] or f"file{mimetypes.guess_extension(part.media_type) or ''}"
