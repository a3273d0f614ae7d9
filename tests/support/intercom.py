"""About the smallest channel that another package could bring: plain text through a queue."""

import asyncio
import itertools

from channels.catalog import Kind, Setting
from channels.platform import Address, Platform, Said, User
from hub.protocol.errors import AnetError, Reason

KEY = "the-intercoms-key"
KIND = Kind(
    name="intercom",
    summary="A queue",
    platform="tests.support.intercom:Intercom",
    settings=[Setting(name="key", label="Key", secret=True)],
)


class Wire:
    def __init__(self):
        self.unconfirmed, self.heard = [], []
        self.rung, self._numbers = asyncio.Event(), itertools.count()

    def say(self, text):
        who = {"address": Address(chat="1"), "sender": User(id="1", name="ada"), "title": "ada"}
        self.unconfirmed.append(Said(id=str(next(self._numbers)), text=text, private=True, **who))
        self.rung.set()


class Intercom(Platform):
    wire: Wire

    def __init__(self, settings):
        self._key = settings["key"]

    async def connect(self, commands):
        if self._key != KEY:
            raise AnetError(Reason.UNAUTHORIZED, "The key is wrong; ask for another.")
        return User(id="0", name="intercom")

    async def listen(self, deliver):
        while True:
            self.wire.rung.clear()
            batch = self.wire.unconfirmed[:]
            await deliver(batch)
            del self.wire.unconfirmed[: len(batch)]
            await self.wire.rung.wait()

    async def post(self, to, part, buttons=()):
        self.wire.heard.append(part.text)
        return f"posted-{len(self.wire.heard)}"

    async def close(self):
        pass
