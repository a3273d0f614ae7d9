"""The dashboard's visitors who have signed in, and the control room that each one gets."""

import asyncio
import contextlib
import json
import os
import secrets
import shlex
import sys

from aiohttp import WSMsgType, web
from textual_serve.app_service import AppService
from textual_serve.download_manager import DownloadManager

from anet_tui.client.direct_hub import DirectHub, HubSession
from hub.protocol.errors import AnetError, Reason
from hub.support.background import Background

MOST_VISITORS = 20
TICKET_SECONDS = 60


class Visitors:
    """Signed-in visitors. Each gets a ticket for one control room; no page sees the token."""

    def __init__(self, hub: DirectHub, readonly: bool) -> None:
        command = [sys.executable, "-P", "-m", "anet_tui.dashboard.visitor", hub.url]
        command += [hub.certificate or "", "readonly" if readonly else "", str(os.getpid())]
        self._command = f"exec {shlex.join(command)}"
        self._hub = hub
        self._sessions: set[HubSession] = set()
        self._tickets: dict[str, HubSession] = {}
        self._tasks = Background()

    async def sign_in(self, username: str, secret: str) -> str:
        """Sign the visitor in to the hub, and return a single-use ticket."""
        session = HubSession(self._hub)
        try:
            await session.sign_in(username, secret)
            if len(self._sessions) >= MOST_VISITORS:
                raise AnetError(
                    Reason.BUSY,
                    f"The dashboard has its limit of {MOST_VISITORS} visitors; close a tab.",
                )
        except BaseException:
            await session.sign_out()
            raise
        ticket = secrets.token_hex(16)
        self._sessions.add(session)
        self._tickets[ticket] = session
        self._tasks.start(self._expire(ticket), "Ending an unused sign-in")
        return ticket

    def redeem(self, ticket: str) -> HubSession | None:
        """Exchange a ticket for its session. The caller must pass it to `host` or `sign_out`."""
        return self._tickets.pop(ticket, None)

    async def sign_out(self, session: HubSession) -> None:
        await session.sign_out()
        self._sessions.discard(session)

    async def close(self) -> None:
        await self._tasks.close()
        await asyncio.gather(*map(self.sign_out, self._sessions))

    async def host(
        self, session: HubSession, page: web.WebSocketResponse, width: int, height: int
    ) -> None:
        """Run a control room for that page, until either ends, and then sign out."""
        # A task of its own, so that a request that is cancelled still ends its process in order.
        hosting = self._tasks.start(self._host(session, page, width, height), "A control room")
        hosting.add_done_callback(
            lambda _: self._tasks.start(self.sign_out(session), "Signing a visitor out")
        )
        await asyncio.wait([hosting])

    async def _host(
        self, session: HubSession, page: web.WebSocketResponse, width: int, height: int
    ) -> None:
        async def show(screen: bytes) -> None:
            with contextlib.suppress(ConnectionError):  # Its last output has to be read even so.
                await page.send_bytes(screen)

        async def close() -> None:
            await page.close()

        room = AppService(
            self._command,
            write_bytes=show,
            write_str=page.send_str,
            close=close,
            download_manager=DownloadManager(),
        )
        await room.start(width, height)
        try:
            # On stdin, since others can see a process's arguments and may see its environment.
            room.stdin.write(json.dumps([session.token, session.issued]).encode() + b"\n")
            async for message in page:
                if message.type is WSMsgType.TEXT:
                    await _pass_on(message.json(), page, room)
        finally:
            await room.stop()

    async def _expire(self, ticket: str) -> None:
        await asyncio.sleep(TICKET_SECONDS)
        if session := self.redeem(ticket):
            await self.sign_out(session)


async def _pass_on(said: object, page: web.WebSocketResponse, room: AppService) -> None:
    match said:
        case ["stdin", str(keys)]:
            await room.send_bytes(keys.encode(errors="replace"))
        case ["resize", {"width": int(width), "height": int(height)}]:
            await room.set_terminal_size(width, height)
        case ["ping", mark]:
            await page.send_json(["pong", mark])
        case ["focus", *_]:
            await room.focus()
        case ["blur", *_]:
            await room.blur()
