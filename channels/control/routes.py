"""The control socket's routes for channels. Omitting `channel` selects the only channel."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from channels.catalog import Kind, kind_named, kind_names
from channels.models import (
    ChannelStatus,
    Chat,
    Line,
    NewChannel,
    NewLine,
    Notice,
    Pairing,
    TranscriptQuery,
    Written,
)
from channels.service import Channels
from hub.protocol.base import Name
from hub.protocol.errors import AnetError


def channel_routes(channels: Channels) -> APIRouter:
    router = APIRouter(prefix="/channels")

    @router.get("")
    async def statuses() -> list[ChannelStatus]:
        return await channels.statuses()

    @router.post("")
    async def add(new: NewChannel) -> ChannelStatus:
        return await channels.add(new)

    @router.delete("", status_code=204)
    async def remove(channel: str) -> None:
        await channels.remove(channel)

    @router.get("/status")
    async def status(channel: str | None = None) -> ChannelStatus:
        return await channels.get(channel).status()

    @router.get("/kinds")
    async def kinds() -> list[Kind]:
        usable = []
        for name in kind_names():
            with contextlib.suppress(AnetError):  # Adding one by its name says what is wrong.
                usable.append(kind_named(name))
        return usable

    @router.get("/changes")
    async def changes() -> StreamingResponse:
        async def lines() -> AsyncIterator[str]:
            async with contextlib.aclosing(channels.changes.follow()) as changes:
                async for change in changes:
                    yield f"{change.model_dump_json(ensure_ascii=True)}\n"

        return StreamingResponse(lines(), media_type="application/jsonl")

    @router.post("/pairing")
    async def pair(channel: str | None = None) -> Pairing:
        return await channels.get(channel).people.offer_pairing()

    @router.put("/people", status_code=204)
    async def set_standing(
        user: Name, standing: Literal["admitted", "refused"], channel: str | None = None
    ) -> None:
        await channels.get(channel).set_standing(user, standing)

    @router.put("/notices", status_code=204)
    async def choose_notices(kinds: list[Notice], channel: str | None = None) -> None:
        await channels.get(channel).notices.choose(kinds)

    @router.post("/notify", status_code=204)
    async def notify(task: Name | None = None) -> None:
        await channels.notify(task)

    @router.get("/chats")
    async def chats(channel: str | None = None) -> list[Chat]:
        return await channels.get(channel).chats.all()

    @router.put("/chats/taken-over", status_code=204)
    async def take_over(chat: str, taken: bool, channel: str | None = None) -> None:
        await channels.get(channel).take_over(chat, taken)

    @router.post("/chats/read", status_code=204)
    async def mark_read(chat: str, channel: str | None = None) -> None:
        await channels.get(channel).mark_read(chat)

    @router.get("/lines")
    async def transcript(query: Annotated[TranscriptQuery, Query()]) -> list[Line]:
        return await channels.get(query.channel).transcript(query.chat, query.before, query.limit)

    @router.post("/lines")
    async def say(new: NewLine, channel: str | None = None) -> Written:
        return await channels.get(channel).say(new)

    return router
