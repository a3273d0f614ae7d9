"""Parse a program's output in each `output` format that an `aginx.toml` can name."""

import json
import re
from typing import Any

from hub.protocol.reports import Usage
from node.runtimes.command.options import CliOptions

# It becomes an argument, so it must not look like a flag.
_SESSION_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,199}")


class ParsedOutput:
    """Parses one turn's output into text, a session id, usage and any failure."""

    def __init__(self, options: CliOptions) -> None:
        self.session_id: str | None = None
        self.failure: str | None = None
        self.usage = Usage()
        self._options = options
        self._in_a_line = False
        self._said_something = False

    def text_of(self, line: str) -> str:
        """Parse a line, including its newline, and return the text it adds to the answer."""
        event = _object(line)
        if event is not None and (path := self._options.session_id_path):
            self._note_session(_at(event, *path.removeprefix("$.").split(".")))
        if event is None or self._options.output == "raw":
            text = line if line.strip() or self._options.output == "raw" else ""
            gap = "\n" * self._in_a_line
        else:
            is_claude = self._options.output == "claude-stream-json"
            text = self._claude(event) if is_claude else self._codex(event)
            gap = "\n\n" * self._in_a_line
        if not text:
            return ""
        self._in_a_line, self._said_something = not text.endswith("\n"), True
        return gap + text

    def _claude(self, event: dict[str, Any]) -> str:
        kind, blocks = event.get("type"), _at(event, "message", "content")
        if kind in ("system", "result"):
            self._note_session(event.get("session_id"))
        if kind == "assistant" and isinstance(blocks, list):
            return "".join(_text(b.get("text")) for b in blocks if _at(b, "type") == "text")
        if kind != "result":
            return ""
        cached = ("cache_creation_input_tokens", "cache_read_input_tokens")
        self._note_usage(event, event.get("total_cost_usd"), "input_tokens", *cached)
        if event.get("is_error"):
            self.failure = _text(event.get("result")) or _text(event.get("subtype"))
            return ""
        return "" if self._said_something else _text(event.get("result"))

    def _codex(self, event: dict[str, Any]) -> str:
        kind = event.get("type")
        if kind == "thread.started":
            self._note_session(event.get("thread_id"))
        elif kind == "turn.failed":
            self.failure = _text(_at(event, "error", "message"))
        elif kind == "turn.completed":
            self._note_usage(event, None, "input_tokens")
        elif kind == "item.completed" and _at(event, "item", "type") == "agent_message":
            return _text(_at(event, "item", "text"))
        return ""

    def _note_session(self, value: object) -> None:
        if isinstance(value, str) and _SESSION_ID.fullmatch(value):
            self.session_id = value

    def _note_usage(self, event: dict[str, Any], cost: object, *inputs: str) -> None:
        def count(name: str) -> int:
            value = _at(event, "usage", name)
            return value if isinstance(value, int) and 0 <= value < 10**12 else 0

        self.usage += Usage(
            input_tokens=sum(map(count, inputs)),
            output_tokens=count("output_tokens"),
            cost=cost if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
        )


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
