"""The Channels pane's data, kept current by the daemon's change stream."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from textual.widget import Widget

from anet_tui.tui.state.jobs import Coalesced
from channels.control.client import ChannelClient
from channels.models import ChannelStatus, Chat, Line, Person
from hub.client.outages import Disconnected, reconnecting
from hub.protocol.errors import AnetError, Reason

PAGE_LINES = 100


class BoardItem(NamedTuple):
    """A row: a channel or, under it, a chat or an unknown sender who asks for access."""

    channel: ChannelStatus
    chat: Chat | None = None
    applicant: Person | None = None

    @property
    def key(self) -> str:
        if self.chat:
            return f"{self.channel.name} chat {self.chat.id}"
        name = self.channel.name
        return f"{name} stranger {self.applicant.id}" if self.applicant else name


class Board:
    """The channels and the open transcript. It loads changes while `watched`, or on `refresh`."""

    def __init__(
        self,
        owner: Widget,
        client: ChannelClient,
        watched: Callable[[], bool],
        changed: Callable[[], None],
    ) -> None:
        self.client = client
        self.items: list[BoardItem] | None = None
        self.problem: AnetError | None = None
        self.lines: list[Line] | None = None
        """The end of the open chat's transcript."""
        self.has_earlier = False
        self._open: tuple[str, str] | None = None
        self._pages = 1
        self._watched = watched
        self._changed = changed
        self._list = Coalesced(owner, self._load_list, pause=0.1, paced=True)
        self._transcript = Coalesced(owner, self._load_transcript, pause=0.05, paced=True)

    async def follow(self) -> None:
        async with contextlib.aclosing(reconnecting(self.client.changes)) as changes:
            async for change in changes:
                if isinstance(change, Disconnected):
                    self.problem = change.error
                    self._changed()
                elif self._watched():
                    self._list.request()
                    if change.channel is None or (change.channel, change.chat) == self._open:
                        self._transcript.request()

    def refresh(self) -> None:
        self._list.request()
        self._transcript.request()

    def open(self, item: BoardItem | None) -> None:
        self._open = (item.channel.name, item.chat.id) if item and item.chat else None
        self.lines, self.has_earlier, self._pages = None, False, 1
        self._transcript.request()

    def load_earlier(self) -> None:
        self._pages += 1
        self._transcript.request()

    async def _load_list(self) -> None:
        try:
            items = []
            for channel in await self.client.all():
                items.append(BoardItem(channel))
                items += [BoardItem(channel, applicant=person) for person in channel.asking]
                unheard = {p.chat for p in channel.people if p.standing == "asking"}
                chats = await self._chats(channel)
                items += [BoardItem(channel, chat) for chat in chats if chat.id not in unheard]
            self.items, self.problem = items, None
        except AnetError as error:
            self.problem = error
        self._changed()

    async def _chats(self, channel: ChannelStatus) -> list[Chat]:
        try:
            return await self.client.chats(channel.name)
        except AnetError as error:
            if error.transient:
                raise
            return []  # It could not start, and its status says why.

    async def _load_transcript(self) -> None:
        if (wanted := self._open) is None:
            return
        lines: list[Line] = []
        try:
            for _ in range(self._pages):
                page = await self.client.transcript(
                    *wanted, lines[0].id if lines else None, PAGE_LINES
                )
                lines, more = page + lines, sum(line.id > 0 for line in page) == PAGE_LINES
                if not more:
                    break
        except AnetError as error:
            if error.reason is not Reason.NOT_FOUND:  # Otherwise its row is about to go.
                self.problem = error
                self._changed()
            return
        if wanted == self._open:
            self.lines, self.has_earlier = lines, more
            self._changed()
