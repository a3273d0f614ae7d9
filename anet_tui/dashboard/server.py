"""The dashboard's web server: a sign-in page, and behind it textual-serve's terminal."""

import asyncio
import contextlib
import html
import os
import signal
import socket
from collections.abc import AsyncIterator
from functools import partial
from importlib.resources import files
from string import Template

from aiohttp import web
from aiohttp.typedefs import Handler

from anet_tui.client.direct_hub import DirectHub
from anet_tui.dashboard.visitors import Visitors
from anet_tui.formatting.advice import with_advice
from hub.api.allowed_hosts import KnownHosts
from hub.client.sockets.acceptor import Acceptor
from hub.client.sockets.slots import Slot, Slots
from hub.protocol.errors import AnetError

WAITING = 100
"""Connections that have not signed in."""

_FORM_BYTES = 16 * 1024
_OURS = files("anet_tui.dashboard")
_KEPT = {"LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"}
_PROXIES = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; form-action 'self'; "
    "frame-ancestors 'none'"
)


class _Connection(web.RequestHandler):
    """A connection that holds a lobby slot, except while it carries a control room."""

    def __init__(self, server: web.Server, slot: Slot) -> None:
        super().__init__(server, loop=asyncio.get_running_loop(), max_headers=50)
        self.slot = slot

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if self.slot.drop and isinstance(transport, asyncio.Transport):
            self.slot.drop = lambda why: transport.abort()

    def connection_lost(self, exc: BaseException | None) -> None:
        self.slot.close()
        super().connection_lost(exc)


class _Dashboard:
    def __init__(self, hub: DirectHub, visitors: Visitors) -> None:
        self.lobby = Slots.lobby(WAITING)
        self._signing_in = self.lobby.untimed()
        self._hub = hub
        self._visitors = visitors

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._check], client_max_size=_FORM_BYTES)
        app.router.add_get("/", self._show_form)
        app.router.add_post("/", self._sign_in)
        app.router.add_get("/room.js", self._show_script)
        app.router.add_get("/ws", self._open_room)
        app.router.add_static("/static", str(files("textual_serve") / "static"))
        return app

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            KnownHosts().check(request.headers.get("Host", ""), request.headers.get("Origin"))
        except AnetError:
            raise web.HTTPForbidden(
                text="The dashboard answers only its own page; open it at 127.0.0.1 or localhost.\n"
            ) from None
        slot = _slot(request)
        slot.take(self.lobby)
        try:
            return await handler(request)
        finally:
            slot.take(self.lobby)

    async def _show_form(self, request: web.Request) -> web.Response:
        return self._form()

    async def _sign_in(self, request: web.Request) -> web.Response:
        try:
            form = await request.post()
        except (LookupError, ValueError):
            return self._form(problem="The form could not be read; try again.", status=400)
        username = str(form.get("username", "")).strip()
        _slot(request).take(self._signing_in)  # Where silent connections cannot push it out.
        try:
            ticket = await self._visitors.sign_in(username, str(form.get("password", "")))
        except AnetError as error:
            return self._form(username, with_advice(error), error.http_status)
        return _page("room.html", socket=f"ws://{request.host}/ws", ticket=ticket)

    async def _show_script(self, request: web.Request) -> web.Response:
        script = _OURS.joinpath("room.js").read_text("utf-8")
        return web.Response(text=script, content_type="text/javascript")

    async def _open_room(self, request: web.Request) -> web.WebSocketResponse:
        ticket = request.headers.get("Sec-WebSocket-Protocol", "").rpartition(",")[2].strip()
        session = self._visitors.redeem(ticket)
        if session is None:
            raise web.HTTPUnauthorized(text="Sign in on the dashboard's page first.\n")
        _slot(request).release()
        page = web.WebSocketResponse(heartbeat=15, protocols=["anet"])
        try:
            await page.prepare(request)
        except BaseException:
            await self._visitors.sign_out(session)
            raise
        size = _size(request, "width", 80), _size(request, "height", 24)
        await self._visitors.host(session, page, *size)
        return page

    def _form(self, username: str = "", problem: str = "", status: int = 200) -> web.Response:
        return _page(
            "sign_in.html",
            status,
            hub=self._hub.url,
            username=username,
            problem=problem,
            focus_username="" if username else "autofocus",
            focus_password="autofocus" if username else "",
        )


def _slot(request: web.Request) -> Slot:
    assert isinstance(request.protocol, _Connection)
    return request.protocol.slot


def _size(request: web.Request, name: str, default: int) -> int:
    with contextlib.suppress(KeyError, ValueError):
        return int(request.query[name])
    return default


def _page(name: str, status: int = 200, /, **texts: str) -> web.Response:
    template = Template(_OURS.joinpath(name).read_text("utf-8"))
    page = template.substitute({key: html.escape(text) for key, text in texts.items()})
    return web.Response(
        body=page.encode(errors="replace"),
        status=status,
        content_type="text/html",
        charset="utf-8",
        headers={"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"},
    )


@contextlib.asynccontextmanager
async def serving(listener: socket.socket, hub: DirectHub, readonly: bool) -> AsyncIterator[None]:
    async with contextlib.AsyncExitStack() as stack:
        visitors = Visitors(hub, readonly)
        stack.push_async_callback(visitors.close)
        dashboard = _Dashboard(hub, visitors)
        runner = web.AppRunner(dashboard.app(), shutdown_timeout=0.5, handler_cancellation=True)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server
        acceptor = Acceptor(dashboard.lobby, partial(_Connection, runner.server))
        stack.push_async_callback(acceptor.close)
        acceptor.listen(listener)
        yield


def serve(listener: socket.socket, hub: DirectHub, readonly: bool) -> None:
    """Serve until a signal. First drop our variables and folder, which visitors would inherit."""
    for name in [name for name in os.environ if name.upper() not in _KEPT | _PROXIES]:
        del os.environ[name]
    os.chdir("/")

    async def until_stopped() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with serving(listener, hub, readonly):
            await stop.wait()

    asyncio.run(until_stopped())
