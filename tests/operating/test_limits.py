"""Each limit at its edge and far past it, on one real daemon whose memory is capped."""

import asyncio
import contextlib
import json
import socket
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest

from anet_tui.client.client import Client
from hub.protocol import limits
from hub.protocol.errors import AnetError
from hub.protocol.limits import MIB
from hub.protocol.messages import NewMessage
from tests.bench import load
from tests.bench.measure import throwaway_anet
from tests.support.agents import answer
from tests.support.command import BIN
from tests.support.hub import refused, send

HEADROOM = 400 * MIB
FAR = 4096 * MIB

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not hasattr(psutil, "RLIMIT_DATA"), reason="macOS cannot cap a process's memory"
    ),
]


@pytest.fixture(scope="module")
def anet():
    with throwaway_anet() as anet:
        anet.forked = False  # A fork has more memory to spare than a new daemon.
        daemon = psutil.Process(anet.up())
        anet.forked = True
        daemon.rlimit(psutil.RLIMIT_DATA, (daemon.memory_info().data + HEADROOM,) * 2)
        anet("node", "create", "echo", "--runtime", "echo")
        yield anet
        assert anet("send", "echo", "still here", "--wait") == "still here"
        assert daemon.is_running() and "MemoryError" not in anet.home.log_file.read_text()


@pytest.fixture
async def client(anet):
    async with Client.open(anet.home) as client:
        yield client


def capped_shell(anet, line):
    capped = f"ulimit -d {HEADROOM // 1024}; {line}"
    done = subprocess.run(
        ["sh", "-c", capped], env=anet.env, cwd=anet.cwd, capture_output=True, text=True
    )
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


@contextlib.contextmanager
def request(anet, line, headers=""):
    place = urlsplit(anet.config["hub"])
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
        connection.settimeout(60)
        connection.connect((place.hostname, place.port))
        known = f"Host: {place.netloc}\r\nAuthorization: Bearer {anet.config['token']}\r\n"
        connection.sendall(f"{line} HTTP/1.1\r\n{known}Connection: close\r\n{headers}\r\n".encode())
        yield connection


@pytest.mark.parametrize("path", ["/v1/tasks", "/v1/messages", "/v1/files", "/mcp", "/a2a/echo"])
def test_a_huge_body_is_refused_before_it_is_held(anet, path):
    with request(anet, f"POST {path}", f"Content-Length: {FAR}\r\n") as connection:
        assert b" 413 " in connection.recv(100)
    piece = b"%x\r\n%s\r\n" % (MIB, b"x" * MIB)
    with request(anet, f"POST {path}", "Transfer-Encoding: chunked\r\n") as connection:
        with pytest.raises(ConnectionError):
            for _ in range(100):
                connection.sendall(piece)
        assert b" 413 " in connection.recv(100)


async def test_text(anet, client):
    most = "\0" * limits.TEXT_BYTES  # JSON spends six bytes on each.
    assert (await answer(client, "echo", most)).result == most
    note = await client.hub.send_message(NewMessage(to="echo", text=most))
    assert (await client.hub.message(note.id)).text == most
    for path in ("/v1/tasks", "/v1/messages"):
        with refused("too_large", "1 MiB"):
            await client.hub.connection.request("POST", path, {"to": "echo", "text": most + "x"})
    assert "1 MiB" in capped_shell(anet, f"yes 2> /dev/null | {BIN}/anet send echo")


async def test_result(anet, client):
    talker = ["sh", "-c", 'head -c "$(cat)" /dev/zero']
    await client.create_node(alias="talker", runtime="command", command=talker, cwd=anet.cwd)
    most = await answer(client, "talker", str(limits.RESULT_BYTES))
    assert most.result == "\0" * limits.RESULT_BYTES
    for size in (limits.RESULT_BYTES + 1, FAR):
        failed = await answer(client, "talker", str(size))
        assert failed.reason == "result_too_large" and "4 MiB" in failed.detail


async def test_file(anet, client):
    maker = ["sh", "-c", 'dd if=/dev/null of="$ANET_FILES_OUT/made" bs=1 seek="$(cat)"']
    await client.create_node(alias="maker", runtime="command", command=maker, cwd=anet.cwd)
    given = await client.hub.attach("given", b"\1" * limits.FILE_BYTES)
    task = await answer(client, "maker", str(limits.FILE_BYTES), files=[given])
    (made,) = task.result_files
    assert await client.hub.connection.download(task.id, made.cid) == bytes(limits.FILE_BYTES)
    for size in (limits.FILE_BYTES + 1, FAR):
        assert "over 32 MiB" in (await answer(client, "maker", str(size))).detail
    with (anet.cwd / "huge").open("wb") as file:
        file.truncate(FAR)
    assert "32 MiB" in capped_shell(anet, f"{BIN}/anet send echo hello --attach huge")


@pytest.mark.parametrize("depth", [limits.JSON_DEPTH, limits.JSON_DEPTH + 1, 3_000_000])
async def test_nesting(anet, client, depth):
    nested = "[" * (depth - 1) + "]" * (depth - 1)
    response = await client.hub.connection.pool.post(
        "/api/task",
        content=f'{{"alias": "echo", "task": "at {depth}", "meta": {nested}}}',
        headers={"Authorization": f"Bearer {anet.config['token']}"},
    )
    assert response.is_success if depth == limits.JSON_DEPTH else "limit of 64" in response.text


async def test_depth_and_runs(anet, client):
    await client.create_node(alias="desk", runtime="manual", cwd=anet.cwd)
    task = await send(client.hub, "desk")
    for _ in range(limits.DELEGATION_DEPTH):
        task = await send(client.hub, "desk", parent_id=task.id)
    with refused("depth_limit", "8"):
        await send(client.hub, "desk", parent_id=task.id)

    root, reasons = await send(client.hub, "desk"), []

    async def keep_delegating():
        for _ in range(limits.RUNS_PER_ROOT // 2):
            try:
                reasons.append((await send(client.hub, "desk", parent_id=root.id)).reason)
            except AnetError as error:
                reasons.append(error.reason)

    await asyncio.gather(*(keep_delegating() for _ in range(8)))
    assert reasons.count(None) == limits.RUNS_PER_ROOT and set(reasons) == {None, "run_limit"}


@pytest.mark.timeout(600)
async def test_open_tasks_and_a_reader_that_falls_behind(anet, client):
    await client.create_node(alias="full", runtime="manual", cwd=anet.cwd)
    numbers = iter(range(limits.OPEN_TASKS_PER_NODE))

    async def keep_sending(line):
        for number in numbers:
            await line.post("/v1/tasks", {"to": "full", "text": str(number)})

    with request(anet, "GET /v1/events") as slow, slow.makefile("rb") as stream:
        frames = (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))
        assert next(frames)["kind"] == "reset"
        async with load.lines() as connect:
            lines = [await connect(anet.config["hub"], anet.config["token"]) for _ in range(32)]
            await asyncio.gather(*map(keep_sending, lines))
        for _ in range(20):
            with refused("mailbox_full", "10,000"):
                await send(client.hub, "full", "x" * 100_000)
        await client.daemon.delete_node("full")  # As many events again.
        read = list(frames)  # It ends, since the hub has hung up.

    moves = {(e["task"]["id"], e["transition"]["state"]) for e in read if e["transition"]}
    assert len(moves) < limits.EVENT_BUFFER
    async with contextlib.aclosing(client.hub.events(read[-1]["id"])) as events:
        while (event := await anext(events)).kind != "ready":
            moves |= {(event.task.id, event.transition.state)} if event.transition else set()
    assert len(moves) == 2 * limits.OPEN_TASKS_PER_NODE
