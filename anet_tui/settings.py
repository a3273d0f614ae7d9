"""A home's two settings files: which hub it uses, and how its own hub listens."""

import socket
from typing import Annotated, Self

import httpx
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    model_validator,
)

from hub.protocol import limits
from hub.protocol.base import Model
from hub.store.engines.database_url import DatabaseUrl
from node.home import Home
from node.home_files import FullPath, read_model, write_model
from node.local_address import is_loopback, outward_address

DEFAULT_PORT = 9200
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _check_url(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65_536
    if not usable or url.userinfo or url.query or "," in text:
        raise ValueError("should be an address such as https://hub.example:9200")
    return str(url).rstrip("/")


def _check_urls(text: str) -> str:
    return ",".join(dict.fromkeys(map(_check_url, text.split(","))))


def _joined(given: object) -> object:
    return ",".join(map(str, given)) if isinstance(given, list) else given


def _check_database(text: str) -> str:
    return DatabaseUrl.parse(text).whole


HubUrl = Annotated[str, AfterValidator(_check_url)]
HubUrls = Annotated[str, BeforeValidator(_joined), AfterValidator(_check_urls)]
"""Of hubs that share a database, with commas between them."""


class _Settings(Model):
    # Keys that this version does not know survive a rewrite.
    model_config = ConfigDict(extra="allow")


class HomeConfig(_Settings):
    hub: HubUrls | None = None
    token: str | None = Field(None, repr=False)
    network_id: str | None = None
    certificate: str | None = Field(None, description="The only one that the hub may present.")
    own_hub: str | None = Field(None, description="Where this home's own hub last listened.")

    @property
    def remote_hub(self) -> str | None:
        """The hub that this home has joined, if it does not run its own."""
        return None if self.hub == self.own_hub else self.hub

    @classmethod
    def read(cls, home: Home) -> Self:
        return read_model(home.config_file, cls) if home.config_file.exists() else cls()

    @classmethod
    def update(cls, home: Home, **changes: object) -> None:
        config = cls.read(home)
        if (updated := config.model_copy(update=changes)) != config:
            updated.write(home)

    def write(self, home: Home) -> None:
        write_model(home.config_file, self)


class ServerConfig(_Settings):
    host: str = Field("127.0.0.1", min_length=1)
    port: int | None = Field(None, ge=0, le=65_535)
    public_url: HubUrl | None = None
    tls: bool = False
    plain_http: bool = Field(False, description="The operator accepts plain HTTP off loopback.")
    tls_cert: FullPath | None = None
    tls_key: FullPath | None = None
    trusted_proxies: list[IPvAnyNetwork] = []
    open_registration: bool = False
    max_depth: int = Field(limits.DELEGATION_DEPTH, ge=0, le=100)
    max_runs: int = Field(limits.RUNS_PER_ROOT, ge=0)
    database: Annotated[str, AfterValidator(_check_database)] | None = Field(None, repr=False)
    database_id: str | None = Field(None, description="Of the hub that it held at the last start.")

    @model_validator(mode="before")
    @classmethod
    def _without_invite_only(cls, values: object) -> object:
        """Drop the old `invite_only` key. Ignore false, which version 0.1.0 wrote by default."""
        if not isinstance(values, dict):
            return values
        closed = {"open_registration": False} if values.get("invite_only") else {}
        return {name: value for name, value in values.items() if name != "invite_only"} | closed

    @property
    def tls_undecided(self) -> bool:
        """Whether it would serve plain HTTP off loopback, with no operator consent or TLS proxy."""
        behind_proxy = self.trusted_proxies and (self.public_url or "").startswith("https://")
        return not (self.tls or self.plain_http or behind_proxy or is_loopback(self.host))

    @property
    def database_url(self) -> DatabaseUrl | None:
        """The PostgreSQL URL, or None for SQLite."""
        return DatabaseUrl(self.database) if self.database else None

    @property
    def local_url(self) -> str:
        """Where this machine's own clients reach the hub."""
        return self._url(_EVERY_ADDRESS.get(self.host, self.host))

    @property
    def outward_url(self) -> str:
        """Where other machines reach the hub."""
        if self.host in _EVERY_ADDRESS:
            return self.public_url or self._url(outward_address() or socket.gethostname())
        return self.public_url or self.local_url

    @property
    def names(self) -> set[str]:
        """The host names that the hub accepts, besides `localhost` and IP addresses."""
        names = {httpx.URL(url).raw_host.decode() for url in (self.local_url, self.outward_url)}
        return names if is_loopback(self.host) else {*names, socket.gethostname()}

    def answers_at(self, url: str) -> bool:
        if "," in url:
            return any(map(self.answers_at, url.split(",")))
        address = httpx.URL(url)
        here = address.raw_host.decode() in {"localhost", *self.names}
        return url == self.public_url or (here and address.port == self.port)

    @classmethod
    def read(cls, home: Home) -> Self:
        file = home.server / "config.json"
        return read_model(file, cls) if file.exists() else cls()

    def write(self, home: Home) -> None:
        write_model(home.server / "config.json", self)

    def _url(self, host: str) -> str:
        return f"http{'s' if self.tls else ''}://{f'[{host}]' if ':' in host else host}:{self.port}"
