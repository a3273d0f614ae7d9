"""Check the Host and Origin headers, so that web pages cannot call a hub through a browser."""

import functools
import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from hub.protocol.errors import AnetError, Reason


class KnownHosts:
    def __init__(self, names: Iterable[str] = ()) -> None:
        self._is_ours = functools.lru_cache(64)(self._names_us)
        self._names = {"localhost", *(name.lower() for name in names)}

    def check(self, host: str, origin: str | None) -> None:
        if not self._is_ours(host):
            raise AnetError(
                Reason.FOREIGN_HOST,
                "This hub does not go by that host name; its operator can add it as a public URL.",
            )
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            raise AnetError(
                Reason.PERMISSION_DENIED,
                "Pages of other sites may not call this hub; use a client.",
            )

    def _names_us(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            # DNS rebinding needs a name, so any bare address is safe to answer under.
            return name in self._names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
