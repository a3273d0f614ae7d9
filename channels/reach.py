"""Which calls of a channel's tools need nobody's permission."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from channels.platform import Json
from node.runtimes.base import FILES_OUT, Turn

_ADDRESSES = {"chat_id", "channel_id", "user_id", "sender_id", "open_id", "receive_id", "to"}


def stays_in_its_chat(tool: str, arguments: Json, envelope: Mapping[str, str], turn: Turn) -> bool:
    """Whether it answers where it was asked, and names no file but those meant to be sent.

    The protocol does not say what a tool's arguments mean, so this goes by their usual names.
    """
    here = {value for name, value in envelope.items() if name in _ADDRESSES}
    addressed = {str(value) for name, value in arguments.items() if name in _ADDRESSES}
    if not addressed <= here or not (tool == "reply" or tool.endswith("_reply")):
        return False
    outgoing = os.path.realpath(turn.env[FILES_OUT])
    return not any(
        _looks_like_a_file(name, text) and not Path(os.path.realpath(text)).is_relative_to(outgoing)
        for name, text in _texts("", arguments)
    )


def _looks_like_a_file(name: str, text: str) -> bool:
    named = any(word in name.lower() for word in ("file", "path", "image", "media", "attach"))
    # Path's own methods raise on a long text, or an unknown user.
    exists = os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113
    return named or exists or text.startswith("file:")


def _texts(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Each text in it, with the names above it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(f"{name}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(name, inner)
    elif isinstance(value, str) and value:
        yield name, value.replace("\0", "")
