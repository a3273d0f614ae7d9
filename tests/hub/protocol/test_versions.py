import json

import pytest
from starlette.responses import Response

from anet_tui.client.client import Client
from anet_tui.daemon.sockets import hub_socket, serving
from hub.client.http import Connection, connection_pool
from hub.client.hub_client import HubClient
from hub.protocol import versions
from hub.protocol.errors import Reason
from hub.protocol.tasks.models import TaskFilter
from tests.support.agents import GATED, ended, release, started
from tests.support.hub import refused, send
from tests.support.machines import Machine, second_home
from tests.support.waiting import eventually


@pytest.fixture
def speak(monkeypatch):
    """Has this process's clients speak another protocol than its servers."""
    return lambda n: monkeypatch.setitem(versions.OUR_HEADERS, versions.PROTOCOL_HEADER, str(n))


@pytest.fixture
async def newer():
    """A hub that gives whatever answer the test has put into `newer.says`."""

    async def app(scope, receive, send):
        await client.says(scope, receive, send)

    listener = hub_socket("127.0.0.1", 0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with serving(app, listener), connection_pool(url) as pool:
        client = HubClient(Connection(pool, "token"))
        yield client


def frames(*bodies):
    text = "".join(f"data: {json.dumps(body)}\n\n" for body in bodies)
    return Response(text, media_type="text/event-stream")


async def test_another_protocol_is_refused_with_the_side_to_upgrade(hub, speak):
    await hub.node("coder")
    for step, side in ((1, "on the hub's machine"), (-1, "on this machine")):
        speak(versions.PROTOCOL + step)
        with refused(Reason.VERSION_MISMATCH, f"upgrade anet {side}"):
            await send(hub.admin, "coder")
    speak(versions.PROTOCOL)
    assert (await hub.admin.tasks(TaskFilter())).tasks == []


async def test_a_daemon_left_from_before_an_upgrade_says_to_restart_it(daemon, speak):
    speak(versions.PROTOCOL + 1)
    with refused(Reason.VERSION_MISMATCH, "anet restart"):
        async with Client.open(daemon.home):
            pass


async def test_a_node_keeps_its_result_until_the_versions_agree(client, project, speak):
    other = await Machine(second_home(client.home)).start()
    try:
        await other.client.create_node(alias="far", runtime="command", command=GATED)
        task = await started(client, "far")
        speak(versions.PROTOCOL + 1)
        await eventually(lambda: release(project))
        log = other.home.nodes / "far"
        await eventually(lambda: any("upgrade anet" in f.read_text() for f in log.glob("*.log")))
        speak(versions.PROTOCOL)
        assert (await ended(client, task)).result == "started work"
    finally:
        await other.stop()


async def test_an_older_hub_says_so_when_it_does_not_understand(hub, monkeypatch):
    ask = hub.admin.connection.request
    with refused(Reason.NOT_FOUND) as same_version:
        await ask("GET", "/v1/not-yet")
    assert "upgrade" not in same_version.value.message
    monkeypatch.setattr(versions, "own_version", lambda: "10.0.0")
    with refused(Reason.NOT_FOUND, "upgrade anet on the hub's machine"):
        await ask("GET", "/v1/not-yet")
    with refused(Reason.INVALID_INPUT, "upgrade anet on the hub's machine"):
        await ask("POST", "/v1/tasks", {"to": "coder", "text": "work", "priority": "urgent"})


async def test_what_a_newer_hub_adds_is_ignored_or_asks_for_an_upgrade(hub, newer):
    await hub.node("coder")
    task = (await send(hub.admin, "coder")).model_dump(mode="json") | {"mood": "fine"}
    newer.says = Response(json.dumps(task))
    assert (await newer.wait("any", 0)).id == task["id"]
    newer.says = frames({"id": "1", "kind": "weather"}, {"id": "2", "kind": "task", "task": task})
    assert [event.id async for event in newer.events()] == ["2"]
    request = {"kind": "request", "request": {"id": "1", "action": "dance"}}
    newer.says = frames(request, {"kind": "inbox"})
    assert [signal.kind async for signal in newer.node_link("token").signals()] == ["inbox"]

    task["state"] = "dreaming"
    newer.says = Response(json.dumps(task))
    with refused(Reason.VERSION_MISMATCH, "upgrade anet on this machine"):
        await newer.wait("any", 0)
    newer.says = frames({"id": "3", "kind": "task", "task": task})
    with refused(Reason.VERSION_MISMATCH, "upgrade anet on this machine"):
        await anext(newer.events())
