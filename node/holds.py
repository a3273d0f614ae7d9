"""All that keeps a node from its queue while it is otherwise ready to work."""

import secrets
from collections.abc import Callable

from hub.protocol.nodes import Pause
from node.control.drain import drain_file
from node.folder import NodeFolder
from node.home import Home
from node.leases import LeaseWatch
from node.logins import Logins


class MachineHolds:
    """Those that several nodes share."""

    def __init__(self, home: Home) -> None:
        self.nodes: set[Holds] = set()
        self.logins = Logins(self._changed)
        self.drain = LeaseWatch(lambda: drain_file(home), self._drain_changed)
        self.drained = False
        """Set once the drain has been told that nothing runs. Nothing starts after that."""
        self.draining = Pause(id=secrets.token_hex(8), cause="draining")

    def close(self) -> None:
        self.logins.close()
        self.drain.close()

    def _drain_changed(self) -> None:
        self.drained = False
        self._changed()

    def _changed(self) -> None:
        for holds in self.nodes:
            holds.review()


class Holds:
    def __init__(
        self, machine: MachineHolds, folder: NodeFolder, on_change: Callable[[], None]
    ) -> None:
        self.machine = machine
        self.paused = False
        """By its owner, as the hub last said."""
        self.login = ""
        self.terminal = LeaseWatch(lambda: folder.attached_file, self.review)
        self._attached = Pause(id=secrets.token_hex(8), cause="attached")
        self._on_change = on_change
        self._told: Pause | None = None

    @property
    def own(self) -> Pause | None:
        """What the hub does not know unless it is told."""
        if self.machine.drain.held:
            return self.machine.draining
        return self._attached if self.terminal.held else self.for_login

    @property
    def for_login(self) -> Pause | None:
        """It holds the agent's tasks, but not the calls of skills."""
        return self.machine.logins.pause_of(self.login)

    @property
    def everything(self) -> bool:
        return self.paused or self.terminal.held or self.machine.drained

    def lets_start(self, *, is_skill: bool, is_part: bool) -> bool:
        """In a drain only parts start: the turn that waits for one could not finish without it."""
        if self.everything or (self.for_login and not is_skill):
            return False
        return is_part or not self.machine.drain.held

    def open(self) -> None:
        self.machine.nodes.add(self)
        self.terminal.look()  # Someone may have stayed attached while the daemon restarted.

    def close(self) -> None:
        self.machine.nodes.discard(self)
        self.terminal.close()

    def review(self) -> None:
        told, self._told = self._told, self.own
        if told != self._told or self.machine.drain.held:
            self._on_change()
