"""A load generator that costs far less than any server it drives: HTTP/1.1 on bare sockets."""

import asyncio
import contextlib
import itertools
import json
import statistics
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import httptools
import psutil


class Line(asyncio.Protocol):
    """One kept-alive connection, for requests one after another or for one event stream."""

    @classmethod
    async def to(cls, url, token=""):
        place = urlsplit(url)
        _, line = await asyncio.get_running_loop().create_connection(
            cls, place.hostname, place.port
        )
        line._headers = (
            f"Host: {place.netloc}\r\nAuthorization: Bearer {token}\r\nA2A-Version: 1.0\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        )
        return line

    def connection_made(self, transport):
        self._transport = transport
        self._parser = httptools.HttpResponseParser(self)
        self._body = b""
        self._reply = None
        self._events = None

    def connection_lost(self, error):
        if self._reply and not self._reply.done():
            self._reply.set_exception(ConnectionError("The server hung up"))
        if self._events:
            self._events.put_nowait(None)

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_body(self, body):
        self._body += body
        if self._events:
            *frames, self._body = self._body.split(b"\n\n")
            for frame in frames:
                if frame.startswith(b"data: "):
                    self._events.put_nowait(json.loads(frame[6:]))

    def on_message_complete(self):
        body, self._body = self._body, b""
        if self._reply:
            self._reply.set_result((self._parser.get_status_code(), body))

    async def post(self, path, message):
        body = json.dumps(message)
        self._reply = asyncio.get_running_loop().create_future()
        head = f"POST {path} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n"
        self._transport.write((head + body).encode())
        status, answer = await self._reply
        assert status == 200, (status, answer)
        return json.loads(answer.removeprefix(b"event: message\ndata: "))

    async def call_tool(self, name, **arguments):
        call = {"name": name, "arguments": arguments}
        answer = await self.post("/mcp", rpc("tools/call", call))
        return json.loads(answer["result"]["content"][0]["text"])

    async def follow(self, path):
        self._events = asyncio.Queue()
        self._transport.write(f"GET {path} HTTP/1.1\r\n{self._headers}\r\n".encode())
        await self.event("connected")
        return self

    async def event(self, kind):
        while (event := await self._events.get()) is not None:
            if event["type"] == kind:
                return event
        raise ConnectionError("The stream ended")

    def close(self):
        self._transport.close()


def rpc(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


_numbers = itertools.count()


def task_text():
    """200 bytes, and never the same twice."""
    return f"Task {next(_numbers)}: read the diff and say what is wrong with it. ".ljust(200, "x")


@dataclass
class Side:
    """A server, and one round trip for each of its clients to repeat."""

    pid: int
    clients: list


@dataclass
class Figures:
    rate: float
    latency: float
    server_cpu: float
    """Seconds for each round trip."""
    load_cpu: float

    def __str__(self):
        return (
            f"{self.rate:,.0f}/s ({self.server_cpu * 1000:.2f} ms of CPU each, "
            f"and {self.load_cpu * 1000:.2f} in the load generator)"
        )


async def run(side, seconds):
    server, latencies = psutil.Process(side.pid), []

    async def repeat(round_trip):
        while (begun := time.perf_counter()) < start + seconds:
            await round_trip()
            latencies.append(time.perf_counter() - begun)

    theirs, ours, start = sum(server.cpu_times()[:2]), time.process_time(), time.perf_counter()
    await asyncio.gather(*map(repeat, side.clients))
    count = len(latencies)
    return Figures(
        rate=count / (time.perf_counter() - start),
        latency=statistics.median(latencies),
        server_cpu=(sum(server.cpu_times()[:2]) - theirs) / count,
        load_cpu=(time.process_time() - ours) / count,
    )


async def in_turns(sides, seconds, rounds=3):
    """Each side's median run. They take turns, so that a busy moment hurts all alike."""
    for side in sides:
        await run(side, min(seconds, 1))
    runs = [[await run(side, seconds) for side in sides] for _ in range(rounds)]
    return [sorted(own, key=lambda run: run.rate)[rounds // 2] for own in zip(*runs, strict=True)]


@contextlib.asynccontextmanager
async def lines():
    """A function that opens lines, which are all closed at the end."""
    opened = []

    async def connect(url, token=""):
        opened.append(await Line.to(url, token))
        return opened[-1]

    try:
        yield connect
    finally:
        for line in opened:
            line.close()
