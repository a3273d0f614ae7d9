"""A client with several addresses, against servers that fail in each way."""

import asyncio
import contextlib
import json

import httpx
import pytest

from anet_tui.client.direct_hub import DirectHub
from anet_tui.daemon.mcp_proxy import tools_url
from anet_tui.settings import HomeConfig
from hub.client.http import Connection, connection_pool
from hub.client.hub_client import HubClient
from hub.protocol.errors import Reason
from hub.protocol.tasks.models import TaskFilter
from tests.support.hub import refused, send
from tests.support.nginx import free_port
from tests.support.waiting import PATIENCE


def page(status, body):
    head = f"HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


@pytest.fixture
async def serve():
    """Gives the URL of a server that says the same to everything, and the requests that it got."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(answer):
            async def respond(reader, writer):
                heard.append((await reader.readuntil(b"\r\n\r\n")).decode())
                writer.write(answer)
                writer.write_eof()
                await reader.read()
                writer.close()

            heard, server = [], await asyncio.start_server(respond, "127.0.0.1", 0)
            await stack.enter_async_context(server)
            return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", heard

        yield start


@contextlib.asynccontextmanager
async def client(*urls, token=""):
    async with connection_pool(",".join(urls)) as pool:
        yield HubClient(Connection(pool, token))


def dead():
    return f"http://127.0.0.1:{free_port()}"


FAILURES = pytest.mark.parametrize(
    "answer", [b"", page(502, "<html>Bad Gateway</html>")], ids=["cut", "502"]
)


async def test_what_was_never_sent_goes_to_the_next_hub_under_its_own_path_and_name(serve):
    url, heard = await serve(page(200, "{}"))
    async with client(f"{dead()}/first", f"{url}/second") as hubs:
        await hubs.connection.request("POST", "/v1/nodes/a%2Fb", {}, page=2)
        assert hubs.connection.url == f"{url}/second"
    assert heard[0].startswith("POST /second/v1/nodes/a%2Fb?page=2 ")
    assert f"Host: {url.removeprefix('http://')}\r\n" in heard[0]


@FAILURES
async def test_reads_streams_and_sends_with_an_id_are_repeated_elsewhere(hub, serve, answer):
    (broken, heard), _ = await serve(answer), await hub.node("worker")

    async def first_event(hubs):
        async with contextlib.aclosing(hubs.events(None)) as events:
            await anext(events)

    for request in (lambda hubs: hubs.nodes(), lambda hubs: send(hubs, "worker"), first_event):
        async with client(broken, hub.url, token=hub.admin.connection.token) as hubs:
            await request(hubs)
            await hubs.nodes()
    assert len(heard) == 3
    assert len((await hub.admin.tasks(TaskFilter())).tasks) == 1


@FAILURES
async def test_what_may_have_taken_effect_is_not_repeated(hub, serve, answer):
    (broken, _), _ = await serve(answer), await hub.node("worker")
    async with client(broken, hub.url, token=hub.admin.connection.token) as hubs:
        with refused(Reason.HUB_UNREACHABLE):
            await send(hubs, "worker", message_id=None)
        assert (await hubs.tasks(TaskFilter())).tasks == []


async def test_a_send_is_called_unsent_only_if_no_hub_can_have_it(serve):
    broken, _ = await serve(b"")
    for urls in ([dead(), dead()], [broken, dead()], [dead(), broken]):
        async with client(*urls) as hubs:
            with refused(Reason.HUB_UNREACHABLE, ",".join(urls)) as caught:
                await send(hubs, "worker")
        assert caught.value.facts["never_sent"] == (broken not in urls)


async def test_an_agents_tools_are_found_on_the_hub_that_answers(hub):
    token = (await hub.node("worker")).token
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    async with (
        tools_url(f"{dead()},{hub.url}", None) as url,
        httpx.AsyncClient(headers=headers, trust_env=False, timeout=PATIENCE) as agent,
    ):
        answer = await agent.post(url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    assert "send_task" in answer.text


async def test_a_refusal_is_no_reason_to_move_on(hub, serve):
    other, heard = await serve(page(200, "[]"))
    async with client(hub.url, other, token="wrong") as hubs:
        with refused(Reason.UNAUTHORIZED):
            await hubs.nodes()
    assert not heard


@pytest.mark.parametrize(
    "answer",
    [
        page(502, "<html>Bad Gateway</html>"),
        page(503, json.dumps({"error": "Service Unavailable", "message": "no upstream"})),
        page(504, json.dumps(["timeout"])),
        page(503, ""),
        page(200, "<html>Welcome to nginx!</html>"),
    ],
    ids=["html", "json", "list", "empty", "welcome"],
)
async def test_a_balancers_page_is_an_outage(serve, answer):
    async with client((await serve(answer))[0]) as hubs:
        with refused(Reason.HUB_UNREACHABLE, "proxy"):
            await hubs.nodes()


@pytest.mark.parametrize(
    "written",
    ["https://a.example/, https://b.example", ["https://a.example", "https://b.example/"]],
)
def test_config_json_takes_a_list_or_commas(home, written):
    home.create()
    home.config_file.write_text(json.dumps({"hub": written}))
    assert HomeConfig.read(home).remote_hub == "https://a.example,https://b.example"


def test_every_address_is_checked():
    with refused(Reason.BAD_CONFIG, "in the clear"):
        DirectHub.at("https://a.example,http://b.example")
    with refused(Reason.BAD_CONFIG, "should look like"):
        DirectHub.at("https://a.example,b.example")
