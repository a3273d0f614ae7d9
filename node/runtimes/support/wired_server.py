"""Detect `anet mcp` among the user's MCP servers. It acts for the operator, not for a node."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

WIRED_SERVER = "anet"
"""The name that `anet agents wire` gives it."""


def wired_among(servers: Mapping[str, Any]) -> list[str]:
    """Return the names of the servers that run `anet mcp`, even through `env` or `uvx`."""
    return [name for name, entry in servers.items() if isinstance(entry, dict) and _starts(entry)]


def _starts(entry: Mapping[str, Any]) -> bool:
    parts = (entry.get("command"), entry.get("args"))
    words = [str(w) for part in parts for w in (part if isinstance(part, list) else [part])]
    return "mcp" in words and any(PurePath(word).name == "anet" for word in words)
