"""Stored tokens for other gateways, each with the id of the gateway key it is pinned to."""

from pydantic import Field

from hub.protocol.agent_url.address import AgentAddress
from hub.protocol.base import Model
from node.gateway.settings import gateway_folder
from node.home import Home
from node.home_files import read_or_default, write_model


class Known(Model):
    token: str | None = Field(None, repr=False)
    key_id: str | None = None


class _Stored(Model):
    gateways: dict[str, Known] = {}


class Keyring:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._file = gateway_folder(home) / "tokens.json"

    def lookup(self, address: AgentAddress) -> Known:
        """Find a gateway's token by key id if the address has one, or else by address."""
        gateways = self._read()
        if address.key_id is None:
            return gateways.get(address.gateway, Known())
        same = (known for known in gateways.values() if known.key_id == address.key_id)
        return next(same, Known(key_id=address.key_id))

    def keep(self, address: AgentAddress, known: Known) -> None:
        gateways = self._read()
        same = [name for name, old in gateways.items() if old.key_id and old.key_id == known.key_id]
        self._write(gateways | dict.fromkeys([*same, address.gateway], known))

    def forget(self, address: AgentAddress) -> bool:
        gateways, key_id = self._read(), self.lookup(address).key_id
        kept = {
            name: known
            for name, known in gateways.items()
            if name != address.gateway and not (key_id and known.key_id == key_id)
        }
        if kept != gateways:
            self._write(kept)
        return kept != gateways

    def _read(self) -> dict[str, Known]:
        return read_or_default(self._file, _Stored).gateways

    def _write(self, gateways: dict[str, Known]) -> None:
        self._home.create()
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        write_model(self._file, _Stored(gateways=gateways))
