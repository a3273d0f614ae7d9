"""Describe Codex's permission requests for a person to approve."""

import shlex
from pathlib import Path

from hub.protocol import limits
from hub.protocol.approvals import ToolUse
from node.runtimes.support import approvals
from node.runtimes.support.json_lines import Json

# Any other shell stays in what is shown.
_SHELLS = {
    f"{folder}/{name}"
    for folder in ("/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
    for name in ("bash", "sh", "zsh")
}
_LONGEST_TO_SPLIT = 64 * 1024  # shlex takes quadratic time.
_WIDENING = ("additionalPermissions", "networkApprovalContext")
# codex does so, unannounced, if the model says to or the command fails inside.
_UNSANDBOXED = "Once allowed, Codex may run this outside its sandbox."


def unwrapped(command: str) -> str:
    """Return the script in `bash -lc SCRIPT`, or else the command unchanged."""
    try:
        words = shlex.split(command) if len(command) <= _LONGEST_TO_SPLIT else []
    except ValueError:
        return command
    match words:
        case [shell, "-lc" | "-c", script] if shell in _SHELLS:
            return script
    return command


def command(request: Json, workdir: Path) -> ToolUse:
    kind = request.get("kind", "command")
    widening = [name for name in _WIDENING if request.get(name)]
    if widening or kind != "command" or not request.get("command"):
        shown = {name: request.get(name) for name in ("command", "cwd", "reason", *widening)}
        return approvals.other_use(" with ".join([kind, *widening]), shown)
    reason = f"\nIts reason: {request['reason']}" if request.get("reason") else ""
    script = unwrapped(request["command"])
    return approvals.command_use(
        "shell", script, request.get("cwd") or ".", workdir, _UNSANDBOXED + reason
    )


def file_change(request: Json, changes: list[Json], workdir: Path) -> ToolUse:
    if root := request.get("grantRoot"):
        return approvals.other_use(f"Write anywhere under {root}", changes)
    diff = "".join(_diff(change, workdir) for change in changes)
    return approvals.edit_use("apply_patch", paths_in(changes), workdir, diff)


def paths_in(changes: list[Json]) -> list[str]:
    pairs = ((change["path"], change["kind"].get("move_path")) for change in changes)
    return [path for pair in pairs for path in pair if path]


def _diff(change: Json, workdir: Path) -> str:
    """Build a unified diff. For an added or deleted file, codex sends only the content."""
    path, text = approvals.real_path(change["path"], workdir), change["diff"]
    match change["kind"]:
        case {"type": "add"}:
            return approvals.unified_diff(path, _overwritten(Path(path)), text)
        case {"type": "delete"}:
            return f"Deletes {path}\n{approvals.unified_diff(path, text, '')}"
        case {"move_path": str(target)}:
            hunks = text.removesuffix(f"\n\nMoved to: {target}")
            return f"--- {path}\n+++ {approvals.real_path(target, workdir)}\n{hunks}"
    return f"--- {path}\n+++ {path}\n{text}"


def _overwritten(path: Path) -> str:
    if not path.is_file():
        return ""
    if path.stat().st_size > limits.TEXT_BYTES:
        raise ValueError("it replaces a file that is too large for a diff.")
    return path.read_bytes().decode(errors="replace")
