"""A client for the local daemon's channels. `channel=None` selects the only channel."""

import contextlib
from collections.abc import AsyncGenerator, Collection
from typing import Any

from channels.catalog import Kind
from channels.models import (
    ChannelChange,
    ChannelStatus,
    Chat,
    Line,
    NewChannel,
    NewLine,
    Notice,
    Pairing,
    Written,
)
from hub.protocol.base import build
from node.control.client import ControlClient


class ChannelClient:
    def __init__(self, daemon: ControlClient) -> None:
        self._daemon = daemon

    async def kinds(self) -> list[Kind]:
        """List the kinds of channel, with the settings that each needs."""
        return [Kind.model_validate(kind) for kind in await self._call("GET", "/kinds")]

    async def add(self, new: NewChannel) -> ChannelStatus:
        """Check the settings and start the channel. The status has the pairing code."""
        added = await self._call("POST", "", new.model_dump(mode="json"))
        return ChannelStatus.model_validate(added)

    async def remove(self, channel: str) -> None:
        await self._call("DELETE", "", channel=channel)

    async def all(self) -> list[ChannelStatus]:
        return [ChannelStatus.model_validate(status) for status in await self._call("GET", "")]

    async def status(self, channel: str | None) -> ChannelStatus:
        return ChannelStatus.model_validate(await self._call("GET", "/status", channel=channel))

    async def changes(self) -> AsyncGenerator[ChannelChange, None]:
        """Yield changes until the daemon stops. The first means "reload everything"."""
        async with contextlib.aclosing(self._daemon.lines("/channels/changes")) as lines:
            async for line in lines:
                yield ChannelChange.model_validate_json(line)

    async def pair(self, channel: str | None) -> Pairing:
        """Create a pairing code. The user who sends it replaces the current owner."""
        return Pairing.model_validate(await self._call("POST", "/pairing", channel=channel))

    async def admit(self, channel: str | None, user: str) -> None:
        await self._call("PUT", "/people", channel=channel, user=user, standing="admitted")

    async def refuse(self, channel: str | None, user: str) -> None:
        await self._call("PUT", "/people", channel=channel, user=user, standing="refused")

    async def choose_notices(self, channel: str | None, kinds: Collection[Notice]) -> None:
        await self._call("PUT", "/notices", list(kinds), channel=channel)

    async def notify(self, task_id: str | None) -> None:
        """Send a task's outcome to paired owners. With no task, only check that one exists."""
        await self._call("POST", "/notify", task=task_id)

    async def chats(self, channel: str | None) -> list[Chat]:
        """List a channel's chats, most recently active first."""
        return [Chat.model_validate(c) for c in await self._call("GET", "/chats", channel=channel)]

    async def transcript(
        self, channel: str, chat: str, before: int | None = None, limit: int = 100
    ) -> list[Line]:
        """Return a page of lines, oldest first. The last page includes unfinished answers."""
        page = {"channel": channel, "chat": chat, "before": before, "limit": limit}
        return [Line.model_validate(line) for line in await self._call("GET", "/lines", **page)]

    async def say(self, channel: str | None, chat: str | None, text: str) -> Written:
        """Queue a message from the bot. Its line's `delivery` later shows if it was sent."""
        new = build(NewLine, chat=chat, text=text).model_dump(mode="json")
        return Written.model_validate(await self._call("POST", "/lines", new, channel=channel))

    async def take_over(self, channel: str | None, chat: str, taken: bool = True) -> None:
        await self._call("PUT", "/chats/taken-over", channel=channel, chat=chat, taken=taken)

    async def mark_read(self, channel: str | None, chat: str) -> None:
        await self._call("POST", "/chats/read", channel=channel, chat=chat)

    async def _call(self, method: str, route: str, body: object = None, **query: Any) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        return await self._daemon.request(method, f"/channels{route}", params=given, json=body)
