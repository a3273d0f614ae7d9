"""The gateway's settings and status models."""

import contextlib
import hashlib
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints

from hub.protocol.agent_url.address import AgentAddress
from hub.protocol.base import Model, Name
from hub.protocol.errors import AnetError
from node.home import Home
from node.home_files import read_or_default
from node.runtimes.command.options import Access

DEFAULT_PORT = 8686  # The protocol's own, 86, needs root.


def gateway_folder(home: Home) -> Path:
    return home.path / "gateway"


class GatewaySettings(Model):
    model_config = ConfigDict(extra="allow")

    on: bool = False
    host: Name = "127.0.0.1"
    port: int | None = Field(None, ge=0, le=65_535)
    name: Name | None = Field(None, description="The host in its address, if not `host` itself.")
    access: Access = "private"
    relay: str | None = None
    relay_secret: str | None = Field(None, repr=False)
    allow_plain: bool = Field(False, description="Serve other machines without encryption.")
    address: str | None = Field(None, description="Written by the gateway, for the nodes' cards.")

    @staticmethod
    def file(home: Home) -> Path:
        return gateway_folder(home) / "config.json"

    @classmethod
    def read(cls, home: Home) -> "GatewaySettings":
        return read_or_default(cls.file(home), cls)


def node_address(home: Home, alias: str) -> str | None:
    with contextlib.suppress(AnetError):
        settings = GatewaySettings.read(home)
        if settings.on and settings.address:
            return str(AgentAddress.parse(settings.address).of(alias))
    return None


class PairingCode(Model):
    code: str = Field(repr=False)
    expires_at: datetime


class Device(Model):
    id: str
    name: str
    bound_at: datetime


class NewClient(Model):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    agents: list[Name] = Field([], description="Empty means all, now and later.")
    methods: list[Name] = Field([], description="Empty means all.")
    sys: bool = Field(False, description="Whether it may read the agents' files.")
    days: float = Field(30, gt=0, le=36_500)


class AuthorizedClient(Model):
    id: str
    name: str
    agents: list[str]
    aids: list[str] = Field(description="These decide, since an alias may pass to another node.")
    methods: list[str]
    sys: bool
    created_at: datetime
    expires_at: datetime


class IssuedToken(AuthorizedClient):
    token: str = Field(repr=False)


class GatewayStatus(Model):
    on: bool
    problem: str | None = Field(description="Why it does not listen, or is not at its relay.")
    access: Access
    host: str
    port: int | None
    address: str | None = Field(description="The one to hand out: the relay's, if there is one.")
    direct_address: str | None
    relay: str | None
    relay_connected: bool
    allow_plain: bool
    connections: int
    pairing: PairingCode | None
    pairing_locked_until: datetime | None
    device: Device | None
    clients: list[AuthorizedClient]

    def address_of(self, alias: str) -> str | None:
        """Return the `agent://` address of a local node."""
        return self.address and str(AgentAddress.parse(self.address).of(alias))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
