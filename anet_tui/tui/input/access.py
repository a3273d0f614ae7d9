"""What a control room may access, checked against what each action says it needs."""

from dataclasses import dataclass
from enum import Flag, auto


class Need(Flag):
    NOTHING = 0
    """It only looks, or moves about."""
    WRITE = auto()
    """It changes something."""
    DAEMON = auto()
    """It uses the home or the control socket."""
    MACHINE = auto()
    """It uses the files or programs of the machine that the control room runs on."""


@dataclass(frozen=True)
class Access:
    readonly: bool = False
    daemon: bool = True
    machine: bool = True

    def refusal(self, needs: Need) -> str | None:
        if needs and self.readonly:  # An editor or a pager would be a way to a shell.
            return "This control room is read-only."
        if Need.MACHINE in needs and not self.machine:
            return "A browser has no use of the host's files, editor or pager."
        if Need.DAEMON in needs and not self.daemon:
            return "That takes a daemon; open `anet` on a machine that has joined this hub."
        return None


LOCAL = Access()
REMOTE = Access(daemon=False)
"""Signed in to a hub elsewhere, from the user's own terminal."""
VISITOR = Access(daemon=False, machine=False)
"""In a browser, served from someone else's machine."""
