"""Add, run and remove the channels of one home."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from channels.catalog import kind_named
from channels.channel import Channel
from channels.context import HubFactory
from channels.control.changes import Changes
from channels.folder import ChannelConfig, ChannelFolder
from channels.incoming.commands import COMMANDS
from channels.models import ChannelChange, ChannelStatus, NewChannel
from channels.platform import Platform, User
from hub.protocol.base import check_alias, name_key
from hub.protocol.errors import AnetError, Reason
from node.home import Home
from node.processes.supervisor import NodeProcesses

log = logging.getLogger(__name__)


@dataclass
class _Slot:
    folder: ChannelFolder
    config: ChannelConfig | None = None
    channel: Channel | None = None
    problem: AnetError | None = None
    """Why there is no `channel`: a damaged file, or a package that is gone."""
    resources: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)


class Channels:
    def __init__(self, home: Home, hubs: HubFactory, processes: NodeProcesses) -> None:
        self.changes = Changes()
        self._home = home
        self._hubs = hubs
        self._processes = processes
        self._slots: dict[str, _Slot] = {}
        self._changing = asyncio.Lock()

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, home: Home, hubs: HubFactory, processes: NodeProcesses
    ) -> AsyncIterator["Channels"]:
        channels = cls(home, hubs, processes)
        try:
            for folder in ChannelFolder.all_in(home):
                await channels._bring_up(_Slot(folder))
            yield channels
        finally:
            async with channels._changing:
                await asyncio.gather(*(s.resources.aclose() for s in channels._slots.values()))

    @property
    def running(self) -> list[Channel]:
        return [slot.channel for slot in self._slots.values() if slot.channel]

    def streams(self, network_id: str | None) -> int:
        """Count the channels that are following that network's event stream."""
        return sum(
            channel.feed.following and channel.context.config.network_id == network_id
            for channel in self.running
        )

    def get(self, name: str | None) -> Channel:
        """Return a running channel by name, or the only channel if `name` is None."""
        slot = self._slot(name)
        if slot.channel is None:
            raise slot.problem or AnetError(Reason.WRONG_STATE, "It is restarting; try again.")
        return slot.channel

    async def statuses(self) -> list[ChannelStatus]:
        return [await self._status(self._slots[name]) for name in sorted(self._slots)]

    async def add(self, new: NewChannel) -> ChannelStatus:
        """Add and start a channel. A known bot gets the new settings, keeping users and chats."""
        node = await self._hubs(None).node(new.node)
        platform = await asyncio.to_thread(kind_named(new.kind).load, new.settings, self._processes)
        async with self._changing, contextlib.AsyncExitStack() as unless_added:
            if twin := self._slot_of(new.kind, platform.sole_id):
                twin.channel = None
                await twin.resources.aclose()
                unless_added.push_async_callback(self._bring_up, twin)
            unless_added.push_async_callback(platform.close)
            for user_id in new.allow:
                platform.check_user_id(user_id)
            bot = await platform.connect(COMMANDS)
            slot = self._slot_for(new, bot)
            config = ChannelConfig(
                kind=new.kind,
                bot=bot,
                node=node.alias,
                node_id=node.id,
                network_id=node.network_id,
                settings=new.settings,
            )
            await asyncio.to_thread(slot.folder.save, config)
            unless_added.pop_all()
            await self._bring_up(slot, platform, new.allow)
            channel = self.get(slot.folder.name)
            if not await channel.people.owner_chat(channel.context.database):
                await channel.people.offer_pairing()
            return await channel.status()

    async def remove(self, name: str) -> None:
        async with self._changing:
            slot = self._slot(name)
            del self._slots[name_key(slot.folder.name)]
            await slot.resources.aclose()
            await asyncio.to_thread(slot.folder.remove)
        self.changes.announce(ChannelChange())

    async def notify(self, task_id: str | None) -> None:
        """Send a task's outcome to paired owners. With no task, only check that one exists."""
        paired = [
            channel
            for channel in self.running
            if channel.context.platform.posts
            and await channel.people.owner_chat(channel.context.database)
        ]
        if not paired:
            raise AnetError(
                Reason.WRONG_STATE,
                "No phone is paired with this machine, so nobody can be notified; "
                "run `anet channel add telegram NODE`, or `anet channel pair`.",
            )
        if task_id is None:
            return
        outcomes = await asyncio.gather(
            *(c.notify(task_id) for c in paired), return_exceptions=True
        )
        if failure := all(outcomes) and outcomes[0]:  # One in another network cannot see it.
            raise failure

    def _slot(self, name: str | None) -> _Slot:
        if name is None and len(self._slots) == 1:
            return next(iter(self._slots.values()))
        if slot := self._slots.get(name_key(name or "")):
            return slot
        if not self._slots:
            raise AnetError(
                Reason.NOT_FOUND, "There is no channel; add one with `anet channel add`."
            )
        names = ", ".join(slot.folder.name for slot in self._slots.values())
        missing = f"There is no channel called {name[:80]!r}" if name else "There are several"
        raise AnetError(Reason.NOT_FOUND, f"{missing}; name one of these: {names}.")

    def _slot_of(self, kind: str, bot_id: str | None) -> _Slot | None:
        for slot in self._slots.values():
            if slot.config and (slot.config.kind, slot.config.bot.id) == (kind, bot_id):
                return slot
        return None

    def _slot_for(self, new: NewChannel, bot: User) -> _Slot:
        """Return the bot's slot, or a new one. Two channels on one bot would split messages."""
        if slot := self._slot_of(new.kind, bot.id):
            if new.name and name_key(new.name) != name_key(slot.folder.name):
                raise AnetError(
                    Reason.ALIAS_TAKEN,
                    f"{bot.name} is the channel {slot.folder.name} already; leave out the "
                    "name to change its settings, or remove it first.",
                )
            return slot
        numbered = itertools.chain([new.kind], (f"{new.kind}-{n}" for n in itertools.count(2)))
        name = new.name or next(name for name in numbered if name_key(name) not in self._slots)
        if name_key(name) in self._slots:
            raise AnetError(
                Reason.ALIAS_TAKEN, f"There is a channel called {name!r}; choose another name."
            )
        return _Slot(ChannelFolder.named(self._home, _checked(name)))

    async def _bring_up(
        self, slot: _Slot, platform: Platform | None = None, allow: list[str] | None = None
    ) -> None:
        slot.channel = slot.problem = None
        await slot.resources.aclose()
        try:
            slot.config = config = slot.folder.config()
            platform = platform or kind_named(config.kind).load(config.settings, self._processes)
            slot.resources.push_async_callback(platform.close)
            channel = await slot.resources.enter_async_context(
                Channel.open(slot.folder, config, platform, self._hubs, self.changes)
            )
            for user_id in allow or ():
                await channel.set_standing(user_id, "admitted")
            await channel.start()
            slot.channel = channel
        except AnetError as error:
            log.warning("The channel %s cannot start: %s", slot.folder.name, error)
            slot.problem = error
        self._slots[name_key(slot.folder.name)] = slot
        self.changes.announce(ChannelChange())

    async def _status(self, slot: _Slot) -> ChannelStatus:
        if slot.channel:
            return await slot.channel.status()
        config, problem = slot.config, slot.problem and slot.problem.message
        return ChannelStatus(
            name=slot.folder.name,
            kind=config.kind if config else "?",
            bot=config.bot.name if config else "?",
            node=config.node if config else "?",
            health="failing" if problem else "connecting",
            problem=problem or None,
            last_error=problem or None,
            can_write=False,
        )


def _checked(name: str) -> str:
    try:
        return check_alias(name)
    except AnetError as error:
        raise AnetError(error.reason, error.message.replace("a node", "a channel")) from None
