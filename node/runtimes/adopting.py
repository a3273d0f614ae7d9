"""Finding a conversation among an agent's own files."""

import re
from pathlib import Path

from hub.protocol.errors import AnetError, Reason

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def stored_conversation(agent: str, agent_id: str, home: Path, pattern: str, advice: str) -> Path:
    """`pattern` is a glob below `home`, with `{id}` in it."""
    if _UUID.fullmatch(agent_id.lower()):
        for file in home.glob(pattern.format(id=agent_id.lower())):
            return file
    raise AnetError(
        Reason.NOT_FOUND, f"{agent} has no conversation {agent_id[:80]!r} in {home}; {advice}."
    )
