"""A bad road to the hubs, on loopback. With several hubs it is their balancer too."""

import asyncio
import contextlib
import random
import re
from collections import Counter

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_BROKEN = (OSError, asyncio.IncompleteReadError)


class Line:
    """A client's connection, and the one to a hub that carries it on."""

    def __init__(self, client, hub):
        self.client, self.hub = client, hub
        self.deaf = False
        """Nothing passes any more, not even the news that one end has closed."""
        self.loses_reply = False
        self.carries_signals = False

    def cut(self):
        self.client.transport.abort()
        self.hub.transport.abort()


class Road:
    def __init__(self, hub_ports, seed):
        """`hub_ports()` gives the ports of the hubs that are up."""
        self.harm = Counter()
        """What the faults really met."""
        self.share_repeated = 0
        """Of all writes, so many arrive twice."""
        self._hub_ports = hub_ports
        self._dice = random.Random(seed)
        self._lines = set()
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._replies_to_lose = self._requests_to_repeat = 0
        self._served, self._repeats = set(), set()

    @contextlib.asynccontextmanager
    async def open(self):
        server = await asyncio.start_server(
            lambda *ends: self._meanwhile(self._serve(*ends), self._served),
            "127.0.0.1",
            0,
            backlog=1024,
        )
        self.port = server.sockets[0].getsockname()[1]
        try:
            yield self
        finally:
            server.close()
            for line in self._lines:
                line.cut()
            for chore in (chores := self._served | self._repeats):
                chore.cancel()
            await asyncio.gather(*chores, return_exceptions=True)

    def in_use(self):
        return bool(self._lines)

    def nodes_listening(self):
        return sum(line.carries_signals and not line.deaf for line in self._lines)

    def cut(self):
        self.harm["connections cut"] += len(self._lines)
        for line in self._lines:
            line.cut()

    async def stall(self, seconds):
        self.harm["connections stalled"] += len(self._lines)
        self._flowing.clear()
        await asyncio.sleep(seconds)
        self._flowing.set()

    def half_open(self, seconds, clients_notice=1 / 3):
        """Each present connection loses one end, and the other hears of it after `seconds`."""
        self.harm["connections left half open"] += len(self._lines)
        for line in self._lines:
            line.deaf = True
            (line.client if self._dice.random() < clients_notice else line.hub).transport.abort()
            asyncio.get_running_loop().call_later(seconds, line.cut)

    def lose_replies(self, count):
        """The hub acts on the next writes, and their senders never learn it."""
        self._replies_to_lose += count

    def repeat_requests(self, count):
        """The next writes reach a hub twice: at the same moment, or up to two seconds apart."""
        self._requests_to_repeat += count

    async def calm(self):
        """Returns once no repeated request is on its way."""
        self._replies_to_lose = self._requests_to_repeat = self.share_repeated = 0
        await asyncio.gather(*self._repeats)

    def _meanwhile(self, work, among):
        among.add(chore := asyncio.create_task(work))
        chore.add_done_callback(among.discard)

    async def _dial(self):
        ports = self._hub_ports()
        if not ports:
            raise ConnectionRefusedError
        return await asyncio.open_connection("127.0.0.1", self._dice.choice(ports))

    async def _serve(self, from_client, client):
        try:
            from_hub, hub = await self._dial()
        except OSError:
            return client.transport.abort()
        self._lines.add(line := Line(client, hub))
        try:
            await asyncio.gather(
                self._carry(self._requests(from_client, line), line, hub),
                self._carry(self._replies(from_hub, line), line, client),
            )
        finally:
            self._lines.discard(line)

    async def _carry(self, pieces, line, onward):
        with contextlib.suppress(*_BROKEN):
            async for piece in pieces:
                await self._flowing.wait()
                if not (line.deaf or onward.is_closing()):
                    onward.write(piece)
        await self._flowing.wait()
        if not line.deaf:
            onward.close()

    async def _requests(self, client, line):
        while True:
            request = await client.readuntil(b"\r\n\r\n")
            if length := _LENGTH.search(request):
                request += await client.readexactly(int(length[1]))
            line.carries_signals = request.startswith(b"GET /v1/node/signals")
            if request.startswith(b"POST ") and not line.deaf:
                if self._requests_to_repeat or self._dice.random() < self.share_repeated:
                    self._requests_to_repeat = max(self._requests_to_repeat - 1, 0)
                    self._meanwhile(self._repeat(request), self._repeats)
                if self._replies_to_lose:
                    self._replies_to_lose -= 1
                    line.loses_reply = True
            yield request

    async def _replies(self, hub, line):
        while piece := await hub.read(65_536):
            if line.loses_reply:
                self.harm["replies lost"] += 1
                line.cut()
                return
            yield piece

    async def _repeat(self, request):
        await asyncio.sleep(self._dice.choice([0, self._dice.uniform(0, 2)]))
        with contextlib.suppress(*_BROKEN):
            reply, hub = await self._dial()
            with contextlib.closing(hub):
                hub.write(request)
                await reply.readuntil(b"\r\n\r\n")
                self.harm["requests repeated"] += 1
