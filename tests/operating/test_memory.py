"""Memory follows the work in flight: what a task held is freed when it ends, with no collector."""

import pytest

from node.gateway.settings import NewClient
from node.mcp.proxy import Proxy
from tests.support.agents import answer, python, started
from tests.support.garbage import LARGE, TEXT, no_large_garbage
from tests.support.machines import Machine, second_home
from tests.support.model import Cut, ScriptedModel

WRITE = f"""
import os, sys, time
order = sys.stdin.read(4)
open(os.environ["ANET_FILES_OUT"] + "/file", "w").write("y" * {LARGE})
print("x" * {LARGE}, flush=True)
time.sleep(99 * (order == "hang"))
sys.exit(order == "fail")
"""


@pytest.fixture(params=["own hub", "joined hub"])
async def here(request, daemon, client):
    """The client of the machine that has the nodes."""
    if request.param == "own hub":
        yield client
        return
    machine = await Machine(second_home(daemon.home)).start()
    yield machine.client
    await machine.stop()


async def test_results_files_and_streams_of_a_program(client, here):
    await here.create_node(alias="agent", runtime="command", command=python(WRITE))
    await answer(client, "agent")
    with no_large_garbage():
        sent = await client.hub.attach("sent", TEXT.encode())
        done = await answer(client, "agent", f"done{TEXT}", files=[sent])
        await client.hub.connection.download(done.id, done.result_files[0].cid)
        assert (await answer(client, "agent", "fail")).partial_files
        await client.hub.cancel((await started(client, "agent", "hang")).id)
        assert (await answer(client, "agent")).state == "completed"


async def test_what_passes_the_daemons_socket(daemon, client):
    """The control room and `anet mcp` stay open for days."""
    await client.create_node(alias="me", runtime="manual")
    await client.create_node(alias="agent", runtime="echo")
    proxy = Proxy(daemon.home, daemon.fleet.find("me").folder)
    with no_large_garbage():
        await client.daemon.attach("me", "sent", TEXT.encode())
        await proxy.call("send_message", {"to": "agent", "text": TEXT})


async def test_answers_of_a_model(client):
    with ScriptedModel() as model:
        await client.create_node(alias="agent", runtime="openai", model="m", url=model.openai_url)
        model.on("cut", TEXT, Cut())
        with no_large_garbage():
            first = await answer(client, "agent", TEXT)
            assert (await answer(client, "agent", "cut", continues=first.id)).state == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["a2a", "agent-url"])
async def test_calls_between_agents(daemon, client, runtime):
    await client.create_node(alias="far", runtime="command", command=python(WRITE))
    if runtime == "a2a":
        url, env = f"{daemon.hub.url}/a2a/far", {"A2A_TOKEN": client.hub.connection.token}
    else:
        gateway = client.daemon.gateway
        url = f"agent://127.0.0.1:{(await gateway.start(port=0)).port}/far"
        env = {"AGC_TOKEN": (await gateway.authorize(NewClient(name="near", system=True))).token}
    await client.create_node(alias="near", runtime=runtime, url=url, env=env)
    await answer(client, "near")
    with no_large_garbage():
        assert (await answer(client, "near", f"done{TEXT}")).state == "completed"
        assert (await answer(client, "near", "fail")).state == "failed"
