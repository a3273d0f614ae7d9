"""The options for running a relay."""

import ssl
from pathlib import Path

from pydantic import Field

from hub.protocol.agent_url.address import PLAIN_RELAY_PORT, TLS_RELAY_PORT
from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason


class RelayOptions(Model):
    domain: str = "localhost"
    host: str = "127.0.0.1"
    port: int | None = Field(None, ge=0, le=65_535)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    secret: str | None = Field(None, repr=False, description="Asked of gateways and clients.")

    @property
    def wanted_port(self) -> int:
        if self.port is None:
            return TLS_RELAY_PORT if self.tls_cert else PLAIN_RELAY_PORT
        if self.tls_cert and self.port == PLAIN_RELAY_PORT:
            raise AnetError(
                Reason.INVALID_INPUT,
                f"Clients use no TLS on port {PLAIN_RELAY_PORT}; choose another with --port.",
            )
        return self.port

    def tls(self) -> ssl.SSLContext | None:
        if self.tls_cert is None:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.tls_cert, self.tls_key, "")
        except OSError as error:
            raise AnetError(
                Reason.BAD_CONFIG,
                f"{self.tls_cert} and its key are not a PEM certificate and an unencrypted key "
                f"({error.strerror}); give others with --tls-cert and --tls-key.",
            ) from None
        return context
