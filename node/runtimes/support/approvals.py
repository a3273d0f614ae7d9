"""Describe tool calls, and ask the node's owner to approve them."""

import asyncio
import difflib
import io
import json
import os
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from pydantic import ValidationError

from hub.protocol.approvals import ToolUse
from hub.protocol.errors import AnetError
from node.runtimes.base import Turn


async def refusal(turn: Turn, describe: Callable[[], ToolUse]) -> str | None:
    """Ask to approve a call. Return None, or why it is denied, as when it cannot be shown."""
    try:
        use = await asyncio.to_thread(describe)
    except (AnetError, OSError, ValueError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        return f"Permission was denied, because the operator cannot be shown this: {cause}"
    verdict = await turn.permissions.ask(use)
    return None if verdict.allowed else f"Permission was denied. {verdict.reason or ''}".strip()


def command_use(tool: str, command: str, cwd: str, workdir: Path, detail: str = "") -> ToolUse:
    """Describe a command. Prefix `cd` for another folder, so rules for the bare one miss it."""
    if (folder := real_path(cwd, workdir)) != real_path(".", workdir):
        command = f"cd {shlex.quote(folder)} && {command}"
    return ToolUse(tool=tool, kind="command", subjects=[command], detail=detail)


def edit_use(tool: str, paths: Iterable[str], workdir: Path, diff: str) -> ToolUse:
    subjects = list(dict.fromkeys(real_path(path, workdir) for path in paths))
    return ToolUse(tool=tool, kind="edit", subjects=subjects, detail=diff)


def other_use(tool: str, arguments: object) -> ToolUse:
    detail = json.dumps(arguments, ensure_ascii=False, indent=2)
    return ToolUse(tool=tool[:200], kind="other", subjects=[tool], detail=detail)


def real_path(path: str, workdir: Path) -> str:
    return os.path.realpath(workdir / path)  # Path.resolve raises on a loop of links.


def unified_diff(path: str, before: str, after: str) -> str:
    old, new = (io.StringIO(text, newline="\n").readlines() for text in (before, after))
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in difflib.unified_diff(old, new, path, path)
    )
