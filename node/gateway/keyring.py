"""The tokens that this home holds for other gateways, each with the key that it may be sent to."""

from pydantic import Field

from hub.protocol.agent_url.address import Address
from hub.protocol.base import Model
from node.files import read_model, write_model
from node.gateway.settings import gateway_folder
from node.home import Home


class Known(Model):
    token: str | None = Field(None, repr=False)
    key_id: str | None = None


class _Stored(Model):
    gateways: dict[str, Known] = {}


class Keyring:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._file = gateway_folder(home) / "tokens.json"

    def lookup(self, address: Address) -> Known:
        """An address that names another key is another gateway, and gets no token of this one's."""
        known = self._read().get(address.gateway, Known())
        return known if address.key_id in (None, known.key_id) else Known(key_id=address.key_id)

    def keep(self, address: Address, known: Known) -> None:
        self._write(self._read() | {address.gateway: known})

    def forget(self, address: Address) -> bool:
        gateways = self._read()
        if gateways.pop(address.gateway, None) is None:
            return False
        self._write(gateways)
        return True

    def _read(self) -> dict[str, Known]:
        return read_model(self._file, _Stored).gateways if self._file.exists() else {}

    def _write(self, gateways: dict[str, Known]) -> None:
        self._home.create()
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        write_model(self._file, _Stored(gateways=gateways))
