"""A prompt whose caller has gone is canceled, however long the hub is away."""

import contextlib

import pytest

from hub.client.hub_client import HubClient
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import TaskFilter
from hub.protocol.tasks.work import HandReply
from node.gateway.settings import NewClient
from tests.support.gateway import Raw
from tests.support.hub import send as send_task
from tests.support.machines import Machine, second_home
from tests.support.waiting import eventually


@pytest.fixture
async def machines(home):
    """A hub, and another machine with a gateway and a node that answers only by hand."""
    async with contextlib.AsyncExitStack() as stack:
        hub = await Machine(home, port=0).start()
        stack.push_async_callback(hub.stop)
        laptop = await Machine(second_home(home)).start()
        stack.push_async_callback(laptop.stop)
        await laptop.client.create_node(alias="desk", runtime="manual")
        await laptop.client.daemon.gateway.start(port=0)
        yield hub, laptop


async def tasks(client, *states):
    return (await client.hub.tasks(TaskFilter(state=list(states)))).tasks


@pytest.mark.parametrize(
    ("ending", "restart"),
    [("revoke", False), ("revoke", True), ("unbind", False), ("close", True), ("stop", True)],
)
async def test_the_cancel_waits_for_the_hub(machines, ending, restart):
    hub, laptop = machines
    gateway = laptop.client.daemon.gateway
    raw = await Raw.dial((await gateway.status()).port)
    if ending == "unbind":
        await raw.result("bindDevice", pairCode=(await gateway.pair()).code, deviceName="phone")
    else:
        issued = await gateway.authorize(NewClient(name="ada"))
        await raw.result("initialize", token=issued.token)
    raw.ask("prompt", agent="desk", message="work")

    async def recorded():
        return (await raw.result("listSessions"))["sessions"]

    await eventually(recorded)
    await hub.stop()
    match ending:
        case "revoke":
            await gateway.revoke(issued.id)
        case "unbind":
            await gateway.unbind()
        case "stop":
            await gateway.stop()
    raw.close()

    async def closed():
        return (await gateway.status()).connections == 0

    await eventually(closed)
    if restart:
        await laptop.stop()
        await laptop.start()
    await hub.start()
    await eventually(lambda: tasks(hub.client, "canceled"))


@pytest.mark.parametrize("arrives", [True, False])
async def test_a_send_whose_reply_is_lost(client, daemon, ada, monkeypatch, arrives):
    await client.create_node(alias="desk", runtime="manual")
    await send_task(client.hub, "desk", "someone else's")
    send = HubClient.send

    async def lossy(self, new):
        if arrives:
            await send(self, new)
        raise AnetError(Reason.HUB_UNREACHABLE, "No answer.")

    monkeypatch.setattr(HubClient, "send", lossy)
    assert await ada.code("prompt", agent="desk", message="work") == -32603

    async def settled():
        async with daemon.gateway.conversations() as conversations:
            return not await conversations.db.all("SELECT * FROM open_prompts")

    await eventually(settled)
    found = {task.title: task.state == "canceled" for task in await tasks(client)}
    assert found == {"someone else's": False} | ({"work": True} if arrives else {})


async def test_a_question_outlasts_its_connection_but_not_its_token(client, gateway, dial):
    await client.create_node(alias="desk", runtime="manual")
    issued = await gateway.authorize(NewClient(name="ada"))
    raw = await dial(issued.token)
    raw.ask("prompt", agent="desk", message="Edit this")
    (task,) = await eventually(lambda: tasks(client, "queued", "accepted"))
    asking = HandReply(task_id=task.id, state="input-required", text="Which tone?")
    await client.daemon.reply("desk", asking)
    await raw.answer()
    await gateway.stop()
    assert await tasks(client, "input-required")
    await gateway.revoke(issued.id)
    await eventually(lambda: tasks(client, "canceled"))
