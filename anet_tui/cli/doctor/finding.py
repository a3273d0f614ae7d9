"""The result of one check."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    message: str
    """One sentence. If something is wrong, it names the next step."""
    repair: Callable[[], Awaitable[str]] | None = None
    """What `--fix` does about it. Returns what it did."""
