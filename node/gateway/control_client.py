"""The client of the control socket's routes for the gateway."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any

from node.gateway.settings import GatewayStatus, IssuedToken, NewClient, PairingCode


class GatewayControl:
    def __init__(self, request: Callable[..., Awaitable[Any]]) -> None:
        self._request = request

    async def status(self) -> GatewayStatus:
        return GatewayStatus.model_validate(await self._request("GET", "/gateway"))

    async def changes(self) -> AsyncGenerator[GatewayStatus, None]:
        """Yield the status now and after each change. Raise when the daemon stops."""
        seen = ""
        while True:
            found = await self._request("GET", "/gateway", params={"after": seen})
            status = GatewayStatus.model_validate(found)
            if status.digest != seen:
                seen = status.digest
                yield status

    async def start(self, **changes: object) -> GatewayStatus:
        """Start the gateway. `changes` override fields of the last `GatewaySettings`."""
        started = await self._request("POST", "/gateway/start", json=changes)
        return GatewayStatus.model_validate(started)

    async def stop(self) -> None:
        await self._request("POST", "/gateway/stop")

    async def pair(self) -> PairingCode:
        return PairingCode.model_validate(await self._request("POST", "/gateway/pair"))

    async def unbind(self) -> None:
        """Unbind the device, and cancel any unused pairing code."""
        await self._request("POST", "/gateway/unbind")

    async def authorize(self, new: NewClient) -> IssuedToken:
        issued = await self._request("POST", "/gateway/clients", json=new.model_dump())
        return IssuedToken.model_validate(issued)

    async def revoke(self, holder: str) -> None:
        """Revoke a client or the device by id, and end its connections and prompts."""
        await self._request("DELETE", "/gateway/clients", params={"holder": holder})

    async def start_relay(self, options: Mapping[str, object]) -> str:
        """Start a relay for other gateways in this daemon, and return its address."""
        return str(await self._request("PUT", "/relay", json=options))

    async def stop_relay(self) -> None:
        await self._request("DELETE", "/relay")
