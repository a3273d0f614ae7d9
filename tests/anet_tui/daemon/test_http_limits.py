"""What connections that have not signed in can take of the hub's port."""

import asyncio
import contextlib
import shutil
import socket
import ssl
import subprocess

import httpx
import psutil
import pytest
from starlette.responses import Response

from anet_tui.daemon.lock import lock_holder
from anet_tui.daemon.sockets import hub_socket, serving
from tests.support.command import BIN
from tests.support.hub import TestHub
from tests.support.waiting import PATIENCE, eventually, until

HEAD = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
UNFINISHED = {
    "nothing": b"",
    "headers": HEAD,
    "body": b"POST /api/auth/login HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    "refused body": b"POST /v1/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    "a second request": HEAD + b"\r\n",
}


@pytest.fixture
async def dial():
    opened = []

    async def connect(url, sent=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(url).port)
        writer.write(sent)
        opened.append(writer)
        return reader, writer

    yield connect
    for writer in opened:
        writer.close()


async def until_closed(reader):
    with contextlib.suppress(ConnectionError):
        return await asyncio.wait_for(reader.read(), PATIENCE)
    return b""


def signed(hub, start=b"GET /v1/nodes"):
    token = hub.admin.connection.token.encode()
    return b"%b HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %b\r\n" % (start, token)


async def test_a_stranger_has_little_time(tmp_path, dial, monkeypatch):
    monkeypatch.setattr("hub.client.sockets.slots.SIGN_IN_SECONDS", 0.2)
    async with TestHub.open(tmp_path) as hub:
        for reader, _ in [await dial(hub.url, sent) for sent in UNFINISHED.values()]:
            await until_closed(reader)


async def test_a_crowd_ends_no_connection_that_has_signed_in(tmp_path, dial, monkeypatch):
    monkeypatch.setattr("hub.client.sockets.slots.LOBBY_SLOTS", 3)
    monkeypatch.setattr("hub.client.sockets.slots.SIGN_IN_SECONDS", 600)
    async with TestHub.open(tmp_path) as hub:
        reader, writer = await dial(hub.url, signed(hub) + b"\r\n")
        assert b" 200 " in await reader.readuntil(b"[]")
        crowd = [await dial(hub.url, sent) for sent in [b"", HEAD] * 4]
        await until_closed(crowd[4][0])
        assert await hub.admin.nodes() == []
        writer.write(signed(hub) + b"\r\n")
        assert b" 200 " in await reader.readuntil(b"[]")


async def test_a_crowd_ends_no_call_to_a_server_that_asks_for_no_token(dial, monkeypatch):
    monkeypatch.setattr("hub.client.sockets.slots.LOBBY_SLOTS", 2)
    called, answering = asyncio.Event(), asyncio.Event()

    async def app(scope, receive, send):
        called.set()
        await answering.wait()
        await Response("done")(scope, receive, send)

    listener = hub_socket("127.0.0.1", 0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with serving(app, listener):
        reader, _ = await dial(url, HEAD + b"\r\n")
        await called.wait()
        crowd = [await dial(url) for _ in range(4)]
        await until_closed(crowd[1][0])
        answering.set()
        assert b" 200 " in await reader.readuntil(b"done")


async def test_a_members_request_may_not_stall_for_ever(tmp_path, dial, monkeypatch):
    monkeypatch.setattr("anet_tui.daemon.sockets.SILENCE_SECONDS", 0.2)
    async with TestHub.open(tmp_path) as hub:
        sent = signed(hub, b"POST /v1/tasks") + b"Content-Length: 9\r\n\r\n{"
        await until_closed((await dial(hub.url, sent))[0])
        await eventually(hub.admin.health)


@pytest.mark.parametrize(
    "sent", [HEAD + b"X: " + b"x" * 70_000, (HEAD + b"\r\n") * 100], ids=["headers", "pipelined"]
)
async def test_a_request_has_little_memory(tmp_path, dial, monkeypatch, sent):
    monkeypatch.setattr("hub.client.sockets.slots.SIGN_IN_SECONDS", 600)
    async with TestHub.open(tmp_path) as hub:
        assert b" 400 " in await until_closed((await dial(hub.url, sent))[0])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("prlimit"), reason="It needs util-linux")
@pytest.mark.parametrize("tls", [False, True])
def test_silent_sockets_cannot_use_up_the_descriptors(anet, tls):
    limit = ["prlimit", "--nofile=100:100"]
    command = [*limit, BIN / "anet", "up", "--port", "0", *["--tls"] * tls]
    subprocess.run(command, env=anet.env, cwd=anet.cwd, check=True, capture_output=True)
    daemon, url = psutil.Process(lock_holder(anet.home)), httpx.URL(anet.config["hub"])
    trust = ssl.create_default_context(cadata=anet.config["certificate"]) if tls else False
    with contextlib.ExitStack() as crowd:
        for _ in range(120):
            crowd.enter_context(socket.create_connection(("127.0.0.1", url.port)))
        headers = {"Authorization": f"Bearer {anet.config['token']}"}
        with httpx.Client(verify=trust, trust_env=False, headers=headers, timeout=PATIENCE) as http:
            assert http.get(url.join("/v1/nodes")).json() == []
        # There is room left for what else the daemon opens.
        anet("node", "create", "echo", "--runtime", "echo")
        assert "hi" in anet("send", "echo", "hi", "--wait")
    assert "Traceback" not in anet.home.log_file.read_text()
    until(lambda: len([c for c in daemon.net_connections() if c.status == "CLOSE_WAIT"]) == 0)
