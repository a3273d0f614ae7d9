"""Assemble an ACP agent's tool calls from their updates."""

import asyncio
import json
from dataclasses import dataclass, field
from pathlib import Path

from hub.protocol.approvals import ToolUse
from node.runtimes.support import approvals
from node.runtimes.support.json_lines import Json

_FOLDER_ARGUMENTS = ("cwd", "workdir", "directory", "dir_path")
_HARMLESS_ARGUMENTS = {"command", "description", "timeout", *_FOLDER_ARGUMENTS}


@dataclass
class AcpToolCall:
    id: str
    first_title: str
    """Where a call has no name, this is the nearest thing: later titles quote its arguments."""
    fields: Json = field(default_factory=dict)
    begun: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def name(self) -> str:
        return self.fields.get("name") or self.first_title

    @property
    def title(self) -> str:
        title: str = self.fields.get("title") or self.name
        if self.fields.get("kind") != "execute" and (paths := paths_in(self.fields)):
            return " ".join([title, *(path for path in paths if path not in title)])
        if title == self.name and (arguments := self.fields.get("raw_input")):
            return f"{title} {json.dumps(arguments, ensure_ascii=False)}"
        return title

    @property
    def outcome(self) -> str:
        blocks = (part["content"] for part in _parts(self.fields, "content"))
        return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in blocks)


def describe(name: str, call: Json, workdir: Path) -> ToolUse:
    """Describe a call for approval. It is a command or edit only if its fields clearly show it."""
    arguments, diffs = call.get("raw_input", {}), _parts(call, "diff")
    match call.get("kind"), arguments:
        case "execute", {"command": str(command)}:
            given = {key for key, value in arguments.items() if value}
            folders = [str(arguments[key]) for key in _FOLDER_ARGUMENTS if key in given]
            if given <= _HARMLESS_ARGUMENTS and len(folders) <= 1:
                return approvals.command_use("shell", command, next(iter(folders), "."), workdir)
        case "edit", _ if diffs:
            diff = "".join(
                approvals.unified_diff(
                    approvals.real_path(d["path"], workdir), d.get("old_text", ""), d["new_text"]
                )
                for d in diffs
            )
            return approvals.edit_use("edit", paths_in(call), workdir, diff)
    shown = {
        key: call[key] for key in ("title", "raw_input", "locations", "content") if call.get(key)
    }
    return approvals.other_use(name, shown)


def paths_in(call: Json) -> list[str]:
    places = (*_parts(call, "diff"), *call.get("locations", []))
    return list(dict.fromkeys(place["path"] for place in places))


def _parts(call: Json, kind: str) -> list[Json]:
    return [part for part in call.get("content", []) if part["type"] == kind]
