"""Describe Claude Code's tool calls for a person to approve."""

import json
from pathlib import Path
from typing import Any

from hub.protocol import limits
from hub.protocol.approvals import ToolUse
from node.runtimes.support.approvals import edit_use, other_use, unified_diff

_HARMLESS_OPTIONS = ("command", "description", "timeout")


def describe(tool: str, arguments: dict[str, Any], workdir: Path) -> ToolUse:
    """Describe a tool call, reading the file for an edit's diff. Raise if it cannot be shown."""
    match tool, arguments:
        case "Bash", {"command": str(command)}:
            return _command(command, arguments)
        case "Write", {"file_path": str(name), "content": str(content)}:
            return edit_use(tool, [name], workdir, _replacement(workdir / name, content))
        case "Edit", {"file_path": str(name), "old_string": str(old), "new_string": str(new)}:
            diff = _change(workdir / name, old, new, bool(arguments.get("replace_all")))
            return edit_use(tool, [name], workdir, diff)
        case "NotebookEdit", {"notebook_path": str(name)}:
            return edit_use(tool, [name], workdir, _as_json(arguments))
    return other_use(tool, arguments)


def _command(command: str, arguments: dict[str, Any]) -> ToolUse:
    """Describe a Bash call. With options like `dangerouslyDisableSandbox`, its kind is `other`."""
    options = [name for name, value in arguments.items() if value and name not in _HARMLESS_OPTIONS]
    if not options:
        return ToolUse(tool="Bash", kind="command", subjects=[command])
    subject = f"Bash with {', '.join(options)}: {command}"
    return ToolUse(tool="Bash", kind="other", subjects=[subject], detail=_as_json(arguments))


def _replacement(path: Path, content: str) -> str:
    before = _text_in(path)
    if before is None:
        diff = unified_diff(str(path), "", content)
        return f"This replaces content that cannot be shown here.\n{diff}"
    return unified_diff(str(path), before, content)


def _change(path: Path, old: str, new: str, everywhere: bool) -> str:
    before = _text_in(path)
    if before and old and old in before:
        return unified_diff(str(path), before, before.replace(old, new, -1 if everywhere else 1))
    # claude also finds text whose quotes or line ends differ.
    where = "wherever it occurs" if everywhere else "once"
    diff = unified_diff(str(path), old, new)
    return f"This text is replaced {where}; line numbers count from its start.\n{diff}"


def _text_in(path: Path) -> str | None:
    """Read a file. Return "" if it does not exist, or None if too large or unreadable."""
    try:
        if path.is_file() and path.stat().st_size <= limits.TEXT_BYTES:
            return path.read_bytes().decode(errors="replace")
        return None if path.exists() else ""
    except OSError:
        return None


def _as_json(arguments: dict[str, Any]) -> str:
    return json.dumps(arguments, ensure_ascii=False, indent=2)
