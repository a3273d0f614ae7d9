"""Find a project's node files: `.anet/nodes/ALIAS/config.json` and `aginx.toml`."""

import os
from collections.abc import Iterator
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.home import Home

SCAN_DEPTH = 5

_NODE_FILES = ".anet/nodes/*/config.json"
_AGENT_FILE = "aginx.toml"
_NOT_SCANNED = {".git", "node_modules", ".venv"}


def node_files(home: Home, path: Path) -> list[Path]:
    """Find CommHub node files. `path` is a project, a node's folder or a node's file."""
    path = path.resolve()
    found = sorted(path.glob(_NODE_FILES)) or [
        file for file in (path, path / "config.json") if file.match(_NODE_FILES) and file.exists()
    ]
    if not found:
        raise AnetError(
            Reason.NOT_FOUND,
            f"{path} has no {_NODE_FILES}; name a project that has, or use `anet node create`.",
        )
    if found[0].is_relative_to(home.nodes):
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{home.nodes} is anet's own; move a CommHub node's folder from there into a "
            "project's .anet/nodes, and import that project.",
        )
    return found


def is_agent_file(file: Path) -> bool:
    return file.suffix.lower() == ".toml"


def scan(folder: Path, depth: int = SCAN_DEPTH) -> Iterator[Path]:
    """Yield the `aginx.toml` files below `folder` in path order, skipping symlinked folders."""
    for inside, folders, names in os.walk(folder):
        deeper = len(Path(inside).relative_to(folder).parts) < depth
        folders[:] = sorted(name for name in folders if deeper and name not in _NOT_SCANNED)
        if _AGENT_FILE in names:
            yield Path(os.path.realpath(Path(inside, _AGENT_FILE)))


def importable_files(home: Home, path: Path) -> list[Path]:
    """Find CommHub and aginx files. `path` may also be an agent's TOML file of any name."""
    path = path.resolve()
    if not os.path.exists(path):  # noqa: PTH110
        raise AnetError(Reason.NOT_FOUND, f"{path} does not exist; check the path.")
    if is_agent_file(path) and path.is_file():
        return [path]
    agents = [file for file in scan(path) if not file.is_relative_to(home.path)]
    try:
        return [*node_files(home, path), *agents]
    except AnetError as error:
        if agents:
            return agents
        if error.reason is not Reason.NOT_FOUND:
            raise
    raise AnetError(
        Reason.NOT_FOUND,
        f"{path} has no {_NODE_FILES} and no aginx.toml; name a folder that has, "
        "or use `anet node create`.",
    )


def project_of(node_file: Path) -> Path:
    return node_file.parent if is_agent_file(node_file) else node_file.parents[3]
