"""A `Platform` for an MCP plugin: messages arrive as notifications, and agents call its tools."""

import asyncio
import contextlib
import hashlib
import json
import re
import uuid
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, NoReturn

from channels.mcp.process import PluginLaunch, PluginProcess
from channels.platform import Address, Deliver, Json, Platform, Said, Toolbox, User
from hub.protocol.errors import AnetError, Reason
from node.runtimes.support.redact import well_formed

PROTOCOL = "2025-11-25"
"""The last version of MCP in which a server may speak unasked."""
START_SECONDS = 25
_CALL_SECONDS = 100
_TOOL_PAGES = 100
NOBODY = "anonymous"
"""The sender of all that names none, such as a webhook's events."""

_SENDER_IDS = ("user_id", "sender_id", "open_id", "user", "sender", "from")
_SENDER_NAMES = ("user", "user_name", "sender_name", "sender")
_KEY = re.compile(r"[A-Za-z0-9_]{1,64}")


def said_in(params: Json) -> Said:
    given = params.get("meta")
    pairs = given.items() if isinstance(given, dict) else ()
    meta = {key: _text(value) for key, value in pairs if _KEY.fullmatch(key) and value is not None}
    text = _text(params.get("content") or "")
    sender = _first(meta, _SENDER_IDS) or NOBODY
    name = _first(meta, _SENDER_NAMES) or sender
    chat = meta.get("chat_id") or sender
    in_group = "group" in meta.get("chat_type", "").lower() or meta.get("is_group") == "true"
    # A plugin may repeat what it has not seen answered, and gives an edit its message's id.
    identity = json.dumps([chat, meta.get("message_id") or str(uuid.uuid4()), text])
    return Said(
        id=hashlib.sha256(identity.encode()).hexdigest(),
        address=Address(chat=chat),
        title=meta.get("chat_name") or (chat if in_group else name),
        private=not in_group and sender != NOBODY,
        sender=User(id=sender, name=name),
        text=text,
        facts=meta | {"chat_id": chat},
    )


def _first(meta: dict[str, str], keys: tuple[str, ...]) -> str | None:
    return next(filter(None, map(meta.get, keys)), None)


def _text(value: object) -> str:
    return well_formed(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


class Plugin(Platform):
    posts = False
    lends_tools = True

    def __init__(self, settings: Mapping[str, Any]) -> None:
        admit = settings.get("admit") or "listed"
        if admit not in ("listed", "all"):
            raise AnetError(Reason.INVALID_INPUT, "Set `admit` to `listed` or to `all`.")
        self.vouches = admit == "all"
        self._launch = PluginLaunch.read(settings)
        self.sole_id = self._launch.id
        self._resources = contextlib.AsyncExitStack()
        self._process: PluginProcess | None = None
        self._starting = asyncio.Lock()
        self._closed = False
        self._greeting: Json = {}
        self._unstored: list[Said] = []

    async def connect(self, commands: Mapping[str, str]) -> User:
        await self._running()
        match self._greeting:
            case {"serverInfo": {"name": str(name)}} if name.strip():
                return User(id=self._launch.id, name=well_formed(name)[:64])
        return User(id=self._launch.id, name="plugin")

    async def listen(self, deliver: Deliver) -> NoReturn:
        process = await self._running()
        while True:
            await deliver(batch := self._unstored[:])
            del self._unstored[: len(batch)]
            if isinstance(message := await process.messages.get(), AnetError):
                raise message
            self._unstored.append(said_in(message))

    async def close(self) -> None:
        self._closed = True
        async with self._starting:
            await self._resources.aclose()

    async def toolbox(self) -> Toolbox:
        process = await self._running()
        tools: list[Json] = []
        page: Json = {}
        for _ in range(_TOOL_PAGES if "tools" in self._greeting["capabilities"] else 0):
            listing = await process.request("tools/list", page, START_SECONDS)
            match listing:
                case {"tools": list(listed)} if all(map(_is_tool, listed)):
                    tools += listed
                case _:
                    raise process.fault("listed tools that are not MCP's")
            if not listing.get("nextCursor"):
                break
            page = {"cursor": listing["nextCursor"]}
        return Toolbox(well_formed(str(self._greeting.get("instructions") or "")), tools)

    async def call_tool(self, name: str, arguments: Json) -> Json:
        call = {"name": name, "arguments": arguments}
        return await (await self._running()).request("tools/call", call, _CALL_SECONDS)

    async def _running(self) -> PluginProcess:
        """Return the plugin's process, starting it if it is not running."""
        async with self._starting:
            if self._closed:
                raise AnetError(Reason.WRONG_STATE, "The channel has been stopped or replaced.")
            if self._process is None or self._process.ending:
                await self._resources.aclose()
                async with contextlib.AsyncExitStack() as unless_sound:
                    process = await unless_sound.enter_async_context(
                        PluginProcess.start(self._launch, self.processes)
                    )
                    self._greeting = await _handshake(process)
                    self._process, self._resources = process, unless_sound.pop_all()
            return self._process


async def _handshake(process: PluginProcess) -> Json:
    client = {"name": "anet", "version": version("anet-tui")}
    hello = {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client}
    match greeting := await process.request("initialize", hello, START_SECONDS):
        case {"capabilities": {"experimental": {"claude/channel": _}}}:
            process.notify("notifications/initialized")
            return greeting
    raise AnetError(
        Reason.BAD_CONFIG,
        "That MCP server is no channel, since it does not declare `claude/channel`; "
        "to give a node its tools, use `anet node create --mcp-config`.",
    )


def _is_tool(listed: object) -> bool:
    return isinstance(listed, dict) and isinstance(listed.get("name"), str)
