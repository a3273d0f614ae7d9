"""Other ways to a chat: under a new id, through a proxy, and on a server of one's own."""

import asyncio
import contextlib

import pytest

from channels.catalog import TELEGRAM
from channels.platform import Refused, Upload
from channels.telegram import bot
from tests.support.chats import paired_phone
from tests.support.hub import refused
from tests.support.telegram import TOKEN, bad_request
from tests.support.waiting import eventually

PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


async def test_an_answer_follows_a_group_that_has_become_a_supergroup(api, agent, owner):
    def moved(method, fields):
        if fields["chat"] == -5:
            raise bad_request("group chat was upgraded", migrate_to_chat_id=-1005)

    owner.in_group(-5).say(
        "@anet_bot slow", entities=[{"type": "mention", "offset": 0, "length": 9}]
    )
    await eventually(lambda: agent.prompts)
    api.known.add(-1005)
    api.interfere, supergroup = moved, owner.in_group(-1005)
    agent.steps.put_nowait("One")
    await supergroup.sees("One")
    for piece in (", two", None):
        agent.steps.put_nowait(piece)
    await supergroup.sees("One, two")
    assert supergroup.texts == ["One, two"]


@pytest.fixture
def far_away(monkeypatch):
    """Our server on loopback is then treated as any other host is."""
    for name in (*PROXIES, *map(str.lower, PROXIES)):
        monkeypatch.delenv(name, raising=False)
    return lambda: monkeypatch.setattr(bot, "_LOOPBACK", ())


@pytest.fixture
async def proxy(api, far_away, monkeypatch):
    """Passes every connection on to our server, and notes its first line."""
    first_lines, jobs = [], set()

    async def pipe(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65_536):
                if data.startswith(b"POST http://"):
                    first_lines.append(data.split(b" ")[1].decode())
                writer.write(data.replace(b" %b/" % api.url.encode(), b" /"))

    async def pass_on(reader, writer):
        far = await asyncio.open_connection("127.0.0.1", int(api.url.rpartition(":")[2]))
        jobs.update(map(asyncio.create_task, (pipe(reader, far[1]), pipe(far[0], writer))))

    async with await asyncio.start_server(pass_on, "127.0.0.1", 0) as server:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        yield first_lines
        for job in jobs:
            job.cancel()


@contextlib.asynccontextmanager
async def connected(api):
    platform = TELEGRAM.load({"token": TOKEN, "api_url": api.url})
    try:
        await platform.connect({})
        yield platform
    finally:
        await platform.close()


async def test_a_proxy_is_used_except_for_this_machine(api, proxy, far_away):
    async with connected(api):
        assert proxy == []
    far_away()
    async with connected(api):
        assert proxy[0] == f"{api.url}/bot{TOKEN}/getMe"


async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(
    api, far_away, monkeypatch
):
    far_away()
    monkeypatch.setenv("ALL_PROXY", "gopher://me:hunter2@127.0.0.1:9")
    with refused("bad_config", "The proxy") as caught:
        TELEGRAM.load({"token": TOKEN, "api_url": api.url})
    assert "hunter2" not in caught.value.message


@pytest.fixture
def on_disk(api, tmp_path, monkeypatch):
    """As `telegram-bot-api --local` does, the server answers with a path on its machine."""
    (path := tmp_path / "report.txt").write_text("figures")

    async def get_file(file_id):
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": str(path)}

    monkeypatch.setattr(api, "_getFile", get_file)


async def test_a_local_servers_file_is_read_from_the_disk(api, client, channels, on_disk):
    await client.create_node(
        alias="cat", runtime="command", command=["sh", "-c", 'cat "$ANET_FILES_IN"/*']
    )
    phone = await paired_phone(client, api, "cat")
    phone.say(document=phone.file(b"not served", file_name="report.txt"))
    await phone.sees("figures")


async def test_no_other_server_can_name_a_file_of_this_machine(api, on_disk, far_away):
    far_away()
    async with connected(api) as platform:
        with pytest.raises(Refused, match="named no file"):
            await platform.fetch(Upload(handle="1", name="report.txt"))
