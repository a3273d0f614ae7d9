"""The advisory locks that coordinate hubs. Each is written as its two keys."""

import zlib
from collections.abc import Iterable

_ANET = 0x616E6500

WRITING = f"{_ANET}, 0"
COMMITTING = f"{_ANET}, 1"
MIGRATING = f"{_ANET}, 2"
LEADING = f"{_ANET}, 3"
ALIVE = _ANET + 1
"""With a hub's id. That hub holds it for as long as it is connected."""
COUNT_ALIVE = f"""
    SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE datname = current_database() AND locktype = 'advisory' AND classid = {ALIVE}"""


def of_job(job: str) -> str:
    return f"{_ANET + 2}, {_number(job)}"


def for_writing(about: Iterable[str]) -> str:
    """Return the SQL that locks a write. The locks have a fixed order, to avoid deadlocks."""
    numbers = sorted(set(map(_number, about)))
    if not numbers:
        return f"SELECT pg_advisory_xact_lock({WRITING})"
    each = (f"pg_advisory_xact_lock({_ANET + 3}, {number})" for number in numbers)
    return f"SELECT pg_advisory_xact_lock_shared({WRITING}), {', '.join(each)}"


def _number(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace")) >> 1
