"""Middleware that checks every request's host, token and size before any route sees it."""

import re
from itertools import accumulate

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub.api.allowed_hosts import KnownHosts
from hub.api.errors import refusal
from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason, agent_refused
from hub.protocol.versions import PROTOCOL_HEADER, require_same_protocol
from hub.services.accounts.audit import client_address
from hub.services.accounts.authentication import Authenticator
from hub.services.callers import TokenKind, send_token_refused

PUBLIC_PATHS = frozenset({"/health", "/api/auth/register", "/api/auth/login", "/api/auth/machine"})
ON_SIGN_IN = "on_sign_in"
"""A server may put a function under this key of a request's state. A valid token calls it."""

# JSON may spend six bytes on one: \u0000.
_BODY_BYTES = 7 * limits.TEXT_BYTES
RESULT_BODY_BYTES = 12 * limits.RESULT_BYTES
_PUBLIC_BODY_BYTES = 64 * 1024
_FILES_PATH = "/v1/files"
_RESULT_PATHS = ("/a2a/", "/v1/node/finish", "/v1/node/questions", "/v1/node/reply", "/mcp")

# Listed rather than excluded, so that a new route is closed to agents until someone opens it.
_READING_TASKS = r"GET /v1/tasks(/[^/]+(/wait|/result|/output|/files/[^/]+)?)?"
_OPEN_TO_SENDERS = re.compile(
    r"POST /v1/(files|uploads/clear|tasks((/[^/]+)?/cancel)?)|GET /v1/uploads/check"
    f"|{_READING_TASKS}"
)
_OPEN_TO_AGENTS = re.compile(
    r"POST /(mcp|v1/messages)|GET /(mcp|health|v1/nodes(/find)?)|DELETE /mcp"
    f"|{_OPEN_TO_SENDERS.pattern}"
)
_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++', re.DOTALL)


class Gate:
    """Checks each request. Every route needs a token unless it is in `PUBLIC_PATHS`."""

    def __init__(self, app: ASGIApp, authenticator: Authenticator, hosts: KnownHosts) -> None:
        self._app = app
        self._authenticator = authenticator
        self._hosts = hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, public = Request(scope, receive), scope["path"] in PUBLIC_PATHS
        try:
            self._hosts.check(request.headers.get("host", ""), request.headers.get("origin"))
            require_same_protocol(request.headers.get(PROTOCOL_HEADER), "hub")
            client_address.set(request.client.host if request.client else None)
            await self._identify(request, public)
            _confine(request)
            body = await _read_body(request, _body_limit(scope["path"]))
            if scope["path"] != _FILES_PATH:
                _check_nesting(body)
            await self._identify(request, public)  # A slow body may outlast its token.
        except AnetError as error:
            return await refusal(error, scope["path"])(scope, receive, send)
        except ClientDisconnect:
            return None
        return await self._app(scope, replaying(body, receive), send)

    async def _identify(self, request: Request, public: bool) -> None:
        token = token_of(request)
        try:
            if token or not public:
                request.state.principal = await self._authenticator.authenticate(token)
                if signed_in := request.scope["state"].get(ON_SIGN_IN):
                    signed_in()
        except AnetError:
            if not public:
                raise


def _body_limit(path: str) -> int:
    if path in PUBLIC_PATHS:
        return _PUBLIC_BODY_BYTES
    if path == _FILES_PATH:
        return limits.FILE_BYTES
    return RESULT_BODY_BYTES if path.startswith(_RESULT_PATHS) else _BODY_BYTES


def _confine(request: Request) -> None:
    principal = getattr(request.state, "principal", None)
    route = f"{request.method} {request.scope['path']}"
    if principal and principal.kind is TokenKind.RUN and not _OPEN_TO_AGENTS.fullmatch(route):
        raise agent_refused()
    if principal and principal.kind is TokenKind.SEND and not _OPEN_TO_SENDERS.fullmatch(route):
        raise send_token_refused()


def replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def token_of(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else request.query_params.get("token", "")


async def _read_body(request: Request, limit: int) -> bytes:
    too_large = AnetError(
        Reason.TOO_LARGE,
        f"The request is over this route's limit of {limit:,} bytes (a text may hold "
        f"{limits.TEXT_BYTES // limits.MIB} MiB, and a file "
        f"{limits.FILE_BYTES // limits.MIB}); send less at once.",
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _check_nesting(body: bytes) -> None:
    if body.count(b"[") + body.count(b"{") <= limits.JSON_DEPTH:
        return
    brackets = _ALL_BUT_BRACKETS.sub(b"", body)
    if any(depth > limits.JSON_DEPTH for depth in accumulate(map(_depth_change, brackets))):
        raise AnetError(
            Reason.INVALID_INPUT,
            f"The JSON is nested deeper than the limit of {limits.JSON_DEPTH}; flatten it.",
        )


def _depth_change(bracket: int) -> int:
    return 1 if bracket in b"[{" else -1
