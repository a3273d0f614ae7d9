"""textual-serve behind our own door. Its page loads a font from the web, and it checks nobody."""

import html
import os
import shlex
import socket
import sys
from importlib.resources import files
from string import Template

from aiohttp import web
from aiohttp.typedefs import Handler
from textual_serve.server import Server

from anet_tui.direct import DirectHub
from hub.api.origins import KnownHosts
from hub.protocol.errors import AnetError

MOST_VISITORS = 20

_OURS = files("anet_tui.dashboard")
_KEPT = {"LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"}
_PROXIES = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)


@web.middleware
async def _refuse_foreigners(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        KnownHosts().check(request.headers.get("Host", ""), request.headers.get("Origin"))
    except AnetError:
        raise web.HTTPForbidden(
            text="The dashboard answers only its own page; open it at 127.0.0.1 or localhost.\n"
        ) from None
    return await handler(request)


class _Dashboard:
    def __init__(self, command: list[str]) -> None:
        self._rooms = Server(f"exec {shlex.join(command)}")
        self._page = Template(_OURS.joinpath("page.html").read_text("utf-8"))
        self._visitors = 0

    def app(self) -> web.Application:
        app = web.Application(middlewares=[_refuse_foreigners])
        app.router.add_get("/", self._show_page)
        app.router.add_get("/focus.js", self._show_script)
        app.router.add_get("/ws", self._admit)
        app.router.add_static("/static", self._rooms.statics_path)
        return app

    async def _show_page(self, request: web.Request) -> web.Response:
        self._require_room()
        page = self._page.substitute(socket=html.escape(f"ws://{request.host}/ws"))
        headers = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"}
        return web.Response(text=page, content_type="text/html", headers=headers)

    async def _show_script(self, request: web.Request) -> web.Response:
        return web.Response(
            text=_OURS.joinpath("focus.js").read_text("utf-8"), content_type="text/javascript"
        )

    async def _admit(self, request: web.Request) -> web.WebSocketResponse:
        self._require_room()
        self._visitors += 1
        try:
            return await self._rooms.handle_websocket(request)
        finally:
            self._visitors -= 1

    def _require_room(self) -> None:
        if self._visitors >= MOST_VISITORS:
            raise web.HTTPServiceUnavailable(
                text=f"The dashboard has its limit of {MOST_VISITORS} visitors; close a tab.\n"
            )


def serve(listener: socket.socket, hub: DirectHub, readonly: bool) -> None:
    """Until a signal. Visitors inherit this process's variables and folder, so it sheds them."""
    for name in [name for name in os.environ if name.upper() not in _KEPT | _PROXIES]:
        del os.environ[name]
    os.chdir("/")
    command = [sys.executable, "-P", "-m", "anet_tui.dashboard.visitor", hub.url]
    command += [hub.certificate or "", "readonly" if readonly else ""]
    web.run_app(_Dashboard(command).app(), sock=listener, print=None, shutdown_timeout=0.5)
