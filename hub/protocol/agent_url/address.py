"""Parse and format `agent://` addresses and relay addresses."""

import ipaddress
import re
from dataclasses import dataclass, field, replace
from urllib.parse import SplitResult, unquote, urlsplit

from hub.protocol.errors import AnetError, Reason

DIRECT_PORT = 86
TLS_RELAY_PORT = 8443
PLAIN_RELAY_PORT = 8600

# The names that aginx's client reads too.
TOKEN_VARIABLE = "AGC_TOKEN"
SECRET_VARIABLE = "AGC_RELAY_SECRET"

KEY_ID = re.compile(r"an[a-z2-7]{26}")
"""The fingerprint of a gateway's key. It is the gateway's id at any relay."""
KEY_CLAIM = "key"
"""Under this name a token holds the fingerprint of the gateway that issued it."""
RELAY_ID = re.compile(r"[A-Za-z0-9]{1,63}")

_HOST = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)


@dataclass(frozen=True)
class RelayAddress:
    domain: str
    port: int = TLS_RELAY_PORT
    tls: bool = True

    @classmethod
    def parse(cls, text: str) -> "RelayAddress":
        """Parse `[tcp://]relay.DOMAIN[:PORT]`, where `tcp://` means without TLS."""
        parts = _split(text if "://" in text else f"tls://{text}", ("tls", "tcp"))
        host = parts.hostname if parts and not parts.path.strip("/") else None
        if not (parts and host and ":" not in host):
            raise AnetError(
                Reason.INVALID_INPUT,
                "That is no relay's address; write it as `anet relay` prints it, "
                "such as relay.example.com:8443.",
            )
        return cls.at(host.removeprefix("relay."), parts.port, parts.scheme == "tcp")

    @classmethod
    def at(cls, domain: str, port: int | None, plain: bool) -> "RelayAddress":
        port = port or (PLAIN_RELAY_PORT if plain else TLS_RELAY_PORT)
        return cls(domain, port, not plain and port != PLAIN_RELAY_PORT)

    @property
    def host(self) -> str:
        """The host to connect to and name in TLS. An IP or localhost gets no `relay.`."""
        bare = self.domain == "localhost" or _is_ip(self.domain)
        return self.domain if bare else f"relay.{self.domain}"

    def __str__(self) -> str:
        return f"{'' if self.tls else 'tcp://'}relay.{self.domain}:{self.port}"


@dataclass(frozen=True)
class AgentAddress:
    host: str
    """Behind a relay, the gateway's id there."""
    port: int = DIRECT_PORT
    relay: RelayAddress | None = None
    agent: str = ""
    key_id: str | None = None
    """With it, a client speaks to the holder of that key or to nobody."""
    plain: bool = field(default=False, compare=False)
    """Written with `agent+tcp://`, which allows a client to speak without encryption."""

    @classmethod
    def parse(cls, text: str) -> "AgentAddress":
        parts = _split(text, ("agent", "agent+tcp"))
        if parts is None or (parts.fragment and not KEY_ID.fullmatch(parts.fragment)):
            raise _no_address()
        host, agent = parts.hostname or "", unquote(parts.path.strip("/"))
        target, relayed, domain = host.partition(".relay.")
        plain, key_id = parts.scheme == "agent+tcp", parts.fragment or None
        if not relayed:
            return cls(host, parts.port or DIRECT_PORT, None, agent, key_id, plain)
        if not (RELAY_ID.fullmatch(target) and domain):
            raise _no_address()
        relay = RelayAddress.at(domain, parts.port, plain)
        # A key's id has no case, but aginx's ids have.
        address = cls.behind(
            relay, target if KEY_ID.fullmatch(target) else parts.netloc[: len(target)]
        )
        return replace(address, agent=agent, key_id=address.key_id or key_id, plain=plain)

    @classmethod
    def behind(cls, relay: RelayAddress, target: str) -> "AgentAddress":
        return cls(target, relay.port, relay, key_id=target if KEY_ID.fullmatch(target) else None)

    @property
    def gateway(self) -> str:
        """The address without its agent or fragment. Tokens are stored under this."""
        if self.relay is None:
            host = f"[{self.host}]" if ":" in self.host else self.host
            return f"agent://{host}" + f":{self.port}" * (self.port != DIRECT_PORT)
        scheme = "agent" if self.relay.tls or self.port == PLAIN_RELAY_PORT else "agent+tcp"
        port = f":{self.port}" * (self.port != TLS_RELAY_PORT or not self.relay.tls)
        return f"{scheme}://{self.host}.relay.{self.relay.domain}{port}"

    def of(self, agent: str) -> "AgentAddress":
        return replace(self, agent=agent)

    def __str__(self) -> str:
        pin = f"#{self.key_id}" if self.key_id and self.key_id != self.host else ""
        gateway = self.gateway.replace("agent:", "agent+tcp:", 1) if self.plain else self.gateway
        return gateway + (f"/{self.agent}{pin}" if self.agent or pin else "")


def _split(text: str, schemes: tuple[str, ...]) -> SplitResult | None:
    try:
        parts = urlsplit(text.strip())
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    plain = parts.scheme in schemes and port != 0 and not parts.query and "@" not in parts.netloc
    return parts if plain and (_is_ip(host) or _HOST.fullmatch(host)) else None


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _no_address() -> AnetError:
    # What was given stays out of the message, since it may hold a token.
    return AnetError(
        Reason.INVALID_INPUT,
        "That is no agent's address; copy all of it again. It looks like agent://HOST:PORT/AGENT "
        "or agent://ID.relay.DOMAIN/AGENT, with no query or user.",
    )
