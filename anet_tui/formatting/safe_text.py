"""Filters untrusted text before it reaches a terminal."""

import json
import re
from typing import Any

from node.visible_text import escape_invisible

__all__ = ["escape_invisible", "safe", "safe_json", "safe_line"]

_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f"  # C0 but for tab and newline, DEL, C1
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # changes of writing direction
    "\u2028\u2029\ud800-\udfff]"
)
_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")


def safe(text: str) -> str:
    """Replace control characters with a visible mark, so that the text is safe to print.

    Colour codes and the CR of a CRLF are everyday program output, and are dropped instead.
    """
    return _UNSAFE.sub("\ufffd", _COLOUR.sub("", text.replace("\r\n", "\n")))


def safe_line(text: str) -> str:
    """Like `safe`, but on one line, for a table cell or a title."""
    return " ".join(safe(text).split())


def safe_json(value: object, indent: int | None = None) -> str:
    """Return exact JSON that is safe to print. `value` may be, or hold, pydantic models."""
    dumped = json.dumps(value, ensure_ascii=False, indent=indent, default=_fields)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", dumped)


def _fields(model: Any) -> Any:
    return model.model_dump(mode="json")
