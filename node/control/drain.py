"""What a draining daemon says of itself."""

from pathlib import Path

from hub.protocol.base import Model
from node.home import Home


class Unfinished(Model):
    node: str
    task_id: str
    waits_for_a_person: bool


def drain_file(home: Home) -> Path:
    """The daemon drains for as long as this is leased."""
    return home.path / "drain.lock"
