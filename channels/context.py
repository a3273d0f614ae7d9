"""The state shared by the components of one running channel."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from channels.control.changes import Changes
from channels.folder import ChannelConfig
from channels.jobs import Jobs
from channels.models import ChannelChange
from channels.platform import Platform
from hub.client.hub_client import HubClient
from hub.sqlite.database import Database

HubFactory = Callable[[str | None], HubClient]
"""The hub as the operator, in a given network or in their current one."""
Link = Literal["listening", "sending", "hub"]

log = logging.getLogger(__name__)


@dataclass
class Context:
    name: str
    config: ChannelConfig
    platform: Platform
    database: Database
    hubs: HubFactory
    changes: Changes
    jobs: Jobs = field(default_factory=Jobs)
    faults: dict[Link, str | None] = field(default_factory=dict)
    """A link that has not been tried is absent."""
    last_error: tuple[str, datetime] | None = None

    @property
    def hub(self) -> HubClient:
        return self.hubs(self.config.network_id)

    @property
    def problem(self) -> str | None:
        return self.faults.get("listening") or self.faults.get("hub") or self.faults.get("sending")

    def changed(self, chat: str | None = None) -> None:
        self.changes.announce(ChannelChange(channel=self.name, chat=chat))

    def report(self, link: Link, fault: str | None) -> None:
        if link not in self.faults or self.faults[link] != fault:
            self.faults[link] = fault
            if fault:
                self.note_error(fault)
            self.changed()

    def note_error(self, message: str) -> None:
        if not self.last_error or self.last_error[0] != message:
            log.warning("Channel %s: %s", self.name, message)
        self.last_error = message, datetime.now(UTC)
        self.changed()
