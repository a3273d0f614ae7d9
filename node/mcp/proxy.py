"""The client that forwards `anet mcp` calls to the daemon, which may restart at any time."""

import socket
import uuid
from typing import Any

import httpx

from hub.client.free_bodies import releasing
from hub.client.http_errors import raise_for_refusal
from hub.protocol.errors import AnetError, Reason
from node.config.folder import NodeFolder
from node.config.selection import named_folder
from node.control.status import CONTROL_URL, not_answering, not_running, reaching_daemon
from node.home import Home
from node.mcp.token import stored_token
from node.mcp.tools import ROUTE_PREFIX, TOOLS

_CALL_SECONDS = 900


def require_daemon(home: Home) -> None:
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(str(home.socket)):
            raise not_running(home)


class Proxy:
    def __init__(self, home: Home, folder: NodeFolder) -> None:
        self._home = home
        self._aid = folder.identity().aid
        self._token = stored_token(folder.path)

    async def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if tool != "send_message":
            return await self._post(TOOLS[tool].route, arguments)
        # Chosen here, so that a send whose answer is lost can be repeated without harm.
        message_id = arguments.get("message_id") or str(uuid.uuid4())
        try:
            return await self._post(TOOLS[tool].route, arguments | {"message_id": message_id})
        except AnetError as error:
            if not error.transient:
                raise
            advice = f"It may have been sent; repeat the call with message_id {message_id!r}."
            raise AnetError(error.reason, f"{error.message} {advice}") from None

    async def check_access(self) -> None:
        """Raise if the daemon is down or rejects this process. Other errors may clear later."""
        try:
            await self.call("node_status", {})
        except AnetError as error:
            if error.reason in (Reason.PERMISSION_DENIED, Reason.DAEMON_NOT_RUNNING):
                raise

    async def arrivals(self, after: str | None) -> dict[str, Any]:
        """Long-poll for changes to the tasks that were sent to the node."""
        return await self._post("/tasks/arrivals", {"after": after})

    async def _post(self, route: str, body: dict[str, Any]) -> dict[str, Any]:
        token = self._token
        response = await self._request(route, body, token)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            # By its AID: the folder moves with a rename, and the alias may be another node's now.
            self._token = stored_token(named_folder(self._home, self._aid).path)
            if self._token != token:
                response = await self._request(route, body, self._token)
        if response.headers.get("content-type") != "application/json":  # It stopped mid-call.
            raise not_answering(self._home)
        raise_for_refusal(response)
        return dict(response.json())

    async def _request(self, route: str, body: dict[str, Any], token: str) -> httpx.Response:
        # A connection for each call, since a kept one may lead to a daemon that has gone.
        transport = httpx.AsyncHTTPTransport(uds=str(self._home.socket), verify=False)
        try:
            with reaching_daemon(self._home):
                async with httpx.AsyncClient(
                    transport=transport, timeout=_CALL_SECONDS, event_hooks=releasing()
                ) as http:
                    return await http.post(
                        CONTROL_URL + ROUTE_PREFIX + route,
                        json=body,
                        headers={"Authorization": f"Bearer {token}".strip()},
                    )
        except ValueError:
            raise AnetError(
                Reason.INVALID_INPUT, "An argument is not valid JSON, such as NaN; correct it."
            ) from None
