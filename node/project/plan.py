"""Describe what importing a project's node would change, for the operator to approve."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from hub.protocol.base import build, name_key
from hub.protocol.errors import AnetError, Reason
from node.config.folder import NodeFolder
from node.home import Home
from node.project.aginx import read_agent
from node.project.approval import Import, ImportApproval
from node.project.commhub import ProjectNode, read_node
from node.project.locations import is_agent_file
from node.runtimes.support.redact import SECRET_NAME

_URL_LOGIN = re.compile(r"(?<=://)[^/@\s\"]+@")


@dataclass(frozen=True)
class ImportPlan:
    alias: str
    request: Import
    changes: list[str]
    """Empty if the node is as it was approved."""
    left_out: list[str]
    asks_to_skip_permissions: bool
    """The file does, and the operator has not allowed it."""
    notes: list[str]
    skipping_flags: list[str]


def imported_from(home: Home) -> dict[Path, NodeFolder]:
    """Map each imported project file to its node's folder, even after a rename."""
    approvals = ((ImportApproval.of(folder), folder) for folder in NodeFolder.all_in(home))
    return {approval.source: folder for approval, folder in approvals if approval}


def plan_import(
    home: Home,
    file: Path,
    imported: dict[Path, NodeFolder],
    skip_permissions: bool,
    others: Sequence[Path] = (),
) -> ImportPlan:
    """Plan the import of `file`. `others` are the files that are imported with it."""
    node = read_agent(file, [*others, *imported]) if is_agent_file(file) else read_node(file)
    folder = imported.get(file) or _moved_here(home, node, imported)
    before = (folder and ImportApproval.of(folder)) or ImportApproval(source=file)
    settings = dict(node.settings)
    allowed = skip_permissions or "skip_permissions" in before.settings
    withheld = not allowed and bool(settings.pop("skip_permissions", None))
    # A reference that is not set now keeps the value that was approved for it.
    referred = set(map(_variable, settings.values()))
    digests = {name: digest for name, digest in before.digests.items() if name in referred}
    digests |= {name: _digest(value) for name, value in node.secrets.items()}
    after = ImportApproval(source=file, settings=settings, digests=digests)
    request = build(
        Import,
        alias=node.alias,
        aid=folder and folder.identity().aid,
        approval=after,
        secrets={n: v for n, v in node.secrets.items() if digests[n] != before.digests.get(n)},
        search_path=os.environ.get("PATH", os.defpath),
    )
    changes = list(_changes(node, before, after))
    alias = folder.alias if folder else node.alias
    return ImportPlan(
        alias, request, changes, node.left_out, withheld, node.notes, node.skipping_flags
    )


def _moved_here(
    home: Home, node: ProjectNode, imported: dict[Path, NodeFolder]
) -> NodeFolder | None:
    """Return the same-named node if its source file is gone. Raise on any other name clash."""
    for folder in NodeFolder.all_in(home):
        if name_key(folder.alias) != name_key(node.alias):
            continue
        if any(other == folder and not source.exists() for source, other in imported.items()):
            return folder
        raise AnetError(
            Reason.ALIAS_TAKEN,
            f"This machine's node {folder.alias} did not come from {node.file}; change its name "
            "in that file, or rename the node with `anet node rename`.",
        )
    return None


def _changes(node: ProjectNode, before: ImportApproval, after: ImportApproval) -> Iterator[str]:
    for key in before.settings | after.settings:
        old, new = before.settings.get(key), after.settings.get(key)
        variable = _variable(new)
        new_value = variable and after.digests.get(variable) != before.digests.get(variable)
        if old == new and not new_value:
            continue
        if new is None:
            yield f"- {key}"
            continue
        line = f"{'+' if old is None else '~'} {key} = {_shown(key, new)}"
        if variable:
            line += f" ({'a new value ' if old == new else ''}{_origin(node, variable, after)})"
        if key == "allowed_tools":
            line += " (used without asking)"
        yield line if old in (None, new) else f"{line}, was {_shown(key, old)}"


def _origin(node: ProjectNode, variable: str, after: ImportApproval) -> str:
    dotenv = f".anet/nodes/{node.file.parent.name}/.env"
    if variable in node.secrets:
        return "from this shell" if variable in node.from_shell else f"from {dotenv}"
    if variable in after.digests:
        return "as approved before"
    return f"in neither this shell nor {dotenv}, so from the daemon's environment"


def _shown(key: str, value: JsonValue) -> str:
    if variable := _variable(value):
        return f"${variable}"
    if key.startswith("env.") and SECRET_NAME.search(key):
        return "(hidden)"
    # As JSON, no value can pass for more lines of this list.
    return _URL_LOGIN.sub("(hidden)@", json.dumps(value, ensure_ascii=False))


def _variable(value: JsonValue) -> str | None:
    return str(value["_envRef"]) if isinstance(value, dict) and "_envRef" in value else None


def _digest(value: str) -> str:
    return hashlib.sha256(value.encode(errors="surrogateescape")).hexdigest()
