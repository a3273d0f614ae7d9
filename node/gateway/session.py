"""Serve one direct or relayed connection: read requests, call methods and send replies."""

import asyncio
import contextlib
import logging
import time

from pydantic import ValidationError

from hub.protocol.agent_url import encryption, frames
from hub.protocol.agent_url.encryption import SealedWire
from hub.protocol.agent_url.frames import Broken, Code, Frame, RpcError, Wire
from hub.protocol.base import describe_problems
from hub.protocol.errors import AnetError, Reason
from hub.support.background import spawn
from node.gateway.context import CallContext
from node.gateway.methods.prompt import PromptParams, prompt
from node.gateway.methods.registry import HANDLERS
from node.gateway.rights import METHODS, OTHER_NAMES

log = logging.getLogger(__name__)

PROMPTS_AT_ONCE = 8

_CALLERS_FAULT = (Reason.INVALID_INPUT, Reason.TOO_LARGE, Reason.DEPTH_LIMIT)
_LAST_SEND_SECONDS = 1
_NO_TOKEN = (
    "That needs a valid token; ask the owner for one (`anet auth`), or a code (`anet pair`)."
)


class GatewaySession:
    def __init__(self, context: CallContext, wire: Wire, must_encrypt: bool) -> None:
        self.context = context
        self._wire = wire
        self._must_encrypt = must_encrypt
        self._prompts: set[asyncio.Task[None]] = set()
        self._busy_at = time.monotonic()
        self._ending: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        context.limits.slot.drop = self.end

    def end(self, why: str | None = None) -> None:
        if not self._ending.done():
            self._ending.set_result(why)

    async def serve(self) -> None:
        """Serve until the connection ends, then cancel its unfinished prompts."""
        reading = spawn(self._read(), "Reading a gateway's client", log)
        try:
            why = await self._ending
        finally:
            for task in (reading, *self._prompts):
                task.cancel()
            await asyncio.shield(asyncio.wait([reading, *self._prompts]))
        if why:
            goodbye = RpcError(Code.REFUSED, f"The gateway closed the connection: {why}.")
            with contextlib.suppress(Broken, TimeoutError):
                async with asyncio.timeout(_LAST_SEND_SECONDS):
                    await self._wire.send(goodbye.frame())

    async def _read(self) -> None:
        try:
            while (frame := await self._next_request()) is not None:
                await self._take(frame)
        except Broken as broken:
            self.end(str(broken))
        finally:
            self.end()

    async def _next_request(self) -> Frame | None:
        self.context.limits.set_limit(self.context.line_limit)
        if isinstance(self._wire, SealedWire):
            self._wire.lines.limit = self.context.line_limit
        while True:
            try:
                async with asyncio.timeout(frames.SILENCE_SECONDS):
                    return await self._wire.receive()
            except RpcError as error:
                await self._wire.send(error.frame())
            except TimeoutError:
                if not self._prompts and time.monotonic() - self._busy_at > frames.SILENCE_SECONDS:
                    raise Broken(f"nothing was said for {frames.SILENCE_SECONDS:g} s") from None

    async def _take(self, frame: Frame) -> None:
        request_id, method = frame.get("id"), frame.get("method")
        if method is None and frame.get("type") in ("ping", "pong"):
            return
        if not isinstance(method, str) or type(request_id) not in (str, int, type(None)):
            wrong = RpcError(Code.REFUSED, "A request has a `method`, and a string or integer id.")
            await self._wire.send(
                wrong.frame(request_id if type(request_id) in (str, int) else None)
            )
        elif method == encryption.HELLO and not isinstance(self._wire, SealedWire):
            await self._encrypt(frame)
        elif self._must_encrypt:
            refusal = RpcError(
                Code.REFUSED,
                "From another machine this gateway takes only encrypted connections; use "
                "`anet ask`, or have its owner run `anet gateway start --allow-plain`. "
                "If you sent a token, others may have seen it.",
            )
            await self._wire.send(refusal.frame(request_id))
            self.end()
        elif method != "prompt":
            await self._answer(frame)
        elif len(self._prompts) >= PROMPTS_AT_ONCE:
            busy = RpcError(Code.BUSY, f"A connection has up to {PROMPTS_AT_ONCE} prompts at once.")
            await self._wire.send(busy.frame(request_id))
        else:
            task = spawn(self._answer(frame), "Answering a prompt", log)
            self._prompts.add(task)
            task.add_done_callback(self._prompt_ended)
            await asyncio.sleep(0)  # So that it is judged before a later `initialize`.

    def _prompt_ended(self, task: asyncio.Task[None]) -> None:
        self._prompts.discard(task)
        context = self.context
        in_quota = context.limits.slot.held_in is None
        if in_quota and not (self._prompts or context.caller.authenticated or self._ending.done()):
            context.limits.return_to_pool()

    async def _encrypt(self, frame: Frame) -> None:
        params, key = frame.get("params"), self.context.gateway.grants.private_key()
        # Else someone in between could choose whom the client speaks as.
        if self.context.caller.authenticated or self.context.sessions or self._prompts:
            raise Broken("encryption has to begin before anything else")
        hello = params.get("noise") if isinstance(params, dict) else None
        noise, reply = encryption.answer(encryption.CONVERSATION, key, hello)
        await self._wire.send({"jsonrpc": "2.0", "id": frame.get("id"), "result": {"noise": reply}})
        self._wire, self._must_encrypt = SealedWire(self._wire, noise, frames.REQUEST_BYTES), False

    async def _answer(self, frame: Frame) -> None:
        request_id = frame.get("id")
        try:
            try:
                result = await self._call(frame["method"], frame.get("params") or {})
                if "id" in frame or frame["method"] == "prompt":
                    await self._wire.send({"jsonrpc": "2.0", "id": request_id, "result": result})
            except Broken:
                raise
            except Exception as error:
                if "id" in frame or frame["method"] == "prompt":
                    await self._wire.send(self._error_for_caller(error).frame(request_id))
        except Broken as broken:
            self.end(str(broken))
        self._busy_at = time.monotonic()

    async def _call(self, method: str, params: object) -> Frame:
        method, context = OTHER_NAMES.get(method, method), self.context
        caller, access = context.caller, context.gateway.settings.access
        if caller.authenticated and not context.gateway.grants.caller(caller.id):
            raise RpcError(Code.REFUSED, "The token has expired; ask the owner for a new one.")
        if method not in METHODS and (caller.authenticated or access == "public"):
            raise RpcError(Code.UNKNOWN, f"This gateway has no method {method[:80]!r}.")
        if not caller.may_call(method, access):
            forbidden = f"The token does not allow `{method}`; ask the owner for one that does."
            raise RpcError(Code.REFUSED, forbidden if caller.authenticated else _NO_TOKEN)
        if access == "public":  # Nobody has to sign in.
            context.limits.slot.stop_clock()
        shape, handler = HANDLERS.get(method, (PromptParams, None))
        try:
            asked = shape.model_validate(params)
        except ValidationError as error:
            problem = describe_problems(error.errors())
            raise RpcError(Code.BAD_PARAMS, f"Invalid params ({problem}).") from None
        if handler:
            return await handler(context, asked)
        assert isinstance(asked, PromptParams)
        context.limits.join_quota(caller.account)
        return await prompt(context, asked, self._wire)

    def _error_for_caller(self, error: Exception) -> RpcError:
        if isinstance(error, RpcError):
            return error
        if isinstance(error, AnetError):
            if error.reason in _CALLERS_FAULT:
                return RpcError(Code.BAD_PARAMS, error.message, reason=error.reason)
            if self.context.caller.standing == "owner" or error.reason is Reason.MAILBOX_FULL:
                return RpcError(Code.FAILED, error.message, reason=error.reason)
            log.warning("A gateway request failed: %s", error)
        else:
            log.error("A gateway request met a fault", exc_info=error)
        return RpcError(Code.FAILED, "The gateway could not do that; its owner's log says why.")
