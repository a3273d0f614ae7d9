"""A client of agent:// on a bare socket, which shares no code with anet's own."""

import asyncio
import itertools
import json


class Raw:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self._ids = itertools.count(1)

    @classmethod
    async def dial(cls, port, **options):
        return cls(*await asyncio.open_connection("127.0.0.1", port, limit=2**27, **options))

    def send(self, frame):
        self.writer.write(frame if isinstance(frame, bytes) else json.dumps(frame).encode() + b"\n")

    async def read(self):
        """None once the other side has closed."""
        try:
            line = await asyncio.wait_for(self.reader.readline(), 30)
        except ConnectionError:
            return None
        return json.loads(line) if line else None

    async def say(self, frame):
        self.send(frame)
        return await self.read()

    def ask(self, method, **params):
        number = next(self._ids)
        self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    async def answer(self):
        """The next result or error. The text of the chunks before it is then in `streamed`."""
        self.streamed = ""
        while (frame := await self.read()).get("method") == "chunk":
            self.streamed += frame["params"]["text"]
        return frame

    async def call(self, method, **params):
        number = self.ask(method, **params)
        frame = await self.answer()
        assert (frame["jsonrpc"], frame["id"]) == ("2.0", number), frame
        return frame

    async def result(self, method, **params):
        frame = await self.call(method, **params)
        assert "result" in frame, frame
        return frame["result"]

    async def code(self, method, **params):
        return (await self.call(method, **params))["error"]["code"]

    async def rest(self):
        """Every frame until the other side closes."""
        frames = []
        while (frame := await self.read()) is not None:
            frames.append(frame)
        return frames

    def close(self):
        self.writer.close()
