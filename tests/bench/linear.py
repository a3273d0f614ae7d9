"""What ten times the size costs, below each limit and in each parser. Linear is 10x or less.

Run: python -m tests.bench.linear [daemon] [parsers]
"""

import asyncio
import json
import os
import sys
import time
import uuid

import psutil

from anet_tui.agent_setup import jsonc
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import safe
from anet_tui.tui.input.paste import PasteParser
from channels.telegram.markup import split
from hub.api.middleware import _check_nesting
from hub.protocol import limits
from hub.protocol.agent_url.frames import LineReader
from hub.services.approvals.permission_rules import _words
from hub.store.search.terms import terms_of
from node.runtimes.command.options import CliOptions
from node.runtimes.command.output_formats import ParsedOutput
from tests.bench import load
from tests.bench.measure import report_ratio, throwaway_anet
from tests.support.agents import answer, ended
from tests.support.hub import send

TARGET = 15  # Linear with room for noise; quadratic is 100.


def in_pieces(feed, data):
    for at in range(0, len(data), 1024):
        list(feed(data[at : at + 1024]) or ())


# Each is given a scale, near its bytes. Unclosed and repeated things are what make a parser slow.
PARSERS = {
    "JSONC": lambda n: jsonc.plain('{"a": 1, /* b */ ' * (n // 17)),
    "JSONC, unclosed comments": lambda n: jsonc.plain("/* " * (n // 3)),
    "JSONC, unclosed strings": lambda n: jsonc.plain('\\"' * (n // 2)),
    "JSON nesting": lambda n: _check_nesting(b'["\\"[",{}],' * (n // 11)),
    "An agent:// line": lambda n: in_pieces(LineReader(10 * n).feed, b"x" * 10 * n),
    "A paste": lambda n: in_pieces(PasteParser().feed, f"\x1b[200~{'x' * n}\x1b[201~"),
    "A command under a rule": lambda n: _words("a" * n),
    "Markdown": lambda n: split("**a** `b` [c](https://d.example)\n\n" * (n // 34), True),
    "Markdown, unclosed": lambda n: split("*a [b _c " * (n // 90), True),
    "Search terms": lambda n: terms_of(["aB1" * (n // 6), "é漢" * (n // 10)]),
    "Search terms, digits": lambda n: terms_of(["a" + "1" * n + "b"]),
    "A dialect's line": lambda n: ParsedOutput(CliOptions(output="claude-stream-json")).text_of(
        json.dumps({"type": "assistant", "message": {"content": [{"type": "text"}] * (n // 18)}})
    ),
    "The terminal's filter": lambda n: safe("\x1b[1;" * (n // 4)),
}


def parsers():
    def least(parse, size):
        times = []
        for _ in range(3):
            start = time.process_time()
            parse(size)
            times.append(time.process_time() - start)
        return min(times)

    for name, parse in PARSERS.items():
        report_ratio(name, least(parse, 120_000), least(parse, 12_000), TARGET)


async def _daemon(anet):
    process = psutil.Process(anet.up())
    talker = ["sh", "-c", 'size=$(cat); yes | head -c "$size"']
    async with Client.open(anet.home) as client, load.lines() as connect:
        await client.create_node(alias="echo", runtime="echo", cwd=anet.cwd)
        await client.create_node(alias="talker", runtime="command", command=talker, cwd=anet.cwd)
        lines = [await connect(anet.config["hub"], anet.config["token"]) for _ in range(20)]

        async def text(size):
            assert (await answer(client, "echo", "x" * size)).result

        async def result(size):
            assert (await answer(client, "talker", str(size))).result

        async def file(size):
            given = await client.hub.attach("given", os.urandom(size))
            task = await answer(client, "talker", "1", files=[given])
            await client.hub.connection.download(task.id, given.cid)

        async def many(count, **fields):
            async def some(line):
                for _ in range(count // len(lines)):
                    await line.post("/v1/tasks", fields | {"text": str(uuid.uuid4())})

            await asyncio.gather(*map(some, lines))

        async def queue(count):
            await client.hub.pause("echo")
            await many(count - len(lines), to="echo")
            last = await send(client.hub, "echo")
            await client.hub.resume("echo")
            while not (await ended(client, last)).result:
                pass

        async def tree(count):
            await client.hub.pause("echo")
            root = await send(client.hub, "echo")
            await many(count, to="echo", parent_id=root.id)
            await client.hub.cancel(root.id)
            await client.hub.resume("echo")

        async def cpu(work, size, times):
            before = sum(process.cpu_times()[:2])
            for _ in range(times):
                await work(size)
            return (sum(process.cpu_times()[:2]) - before) / times

        for name, work, limit, times in (
            ("A text", text, limits.TEXT_BYTES, 20),
            ("A result", result, limits.RESULT_BYTES, 10),
            ("A file", file, limits.FILE_BYTES, 3),
            ("A tree, sent and canceled", tree, limits.RUNS_PER_ROOT, 5),
            ("A queue, filled and worked off", queue, limits.OPEN_TASKS_PER_NODE, 1),
        ):
            tenth = await cpu(work, limit // 10, times)
            report_ratio(f"{name}, at its limit", await cpu(work, limit, times), tenth, TARGET)


def daemon():
    """The daemon's CPU time at each limit, against that at a tenth of it."""
    with throwaway_anet() as anet:
        asyncio.run(_daemon(anet))


if __name__ == "__main__":
    for name in sys.argv[1:] or ["parsers", "daemon"]:
        globals()[name]()
