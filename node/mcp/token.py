"""The token with which `anet mcp` acts as one node. Only the daemon that made it knows it."""

import secrets
from pathlib import Path

from node.home_files import write_private

PREFIX = "mtok_"

_FILE = "mcp-token"


def issue_token(folder: Path) -> str:
    token = PREFIX + secrets.token_hex(32)
    write_private(folder / _FILE, token.encode())
    return token


def stored_token(folder: Path) -> str:
    """Read the token, or return "" if it is unusable. The daemon treats that as stale."""
    try:
        token = (folder / _FILE).read_text("ascii").strip()
    except (OSError, UnicodeDecodeError):
        return ""
    return token if token.isprintable() else ""
