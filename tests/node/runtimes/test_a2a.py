"""The `a2a` runtime against a2a-sdk's own server, and against anet's own nodes."""

import asyncio
import contextlib

import pytest
from a2a import types
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse, StreamingResponse

from anet_tui.daemon.sockets import hub_socket, serving
from hub.protocol import limits
from hub.protocol.tasks.models import TaskFilter
from hub.protocol.tasks.work import HandReply
from tests.support.agents import GATED, answer, ended, gone, runs
from tests.support.hub import refused, send
from tests.support.waiting import eventually

TOKEN = "a-secret-of-the-node"


def text(words):
    return [types.Part(text=words)]


class Remote(AgentExecutor):
    """Does what the first word of a message says."""

    def __init__(self, url, streaming, binding, card_url):
        self.url, self.heard, self.canceled, self.tokens = url, [], [], []
        self.instead = None
        way = {"url": card_url or url, "protocol_binding": binding, "protocol_version": "1.0"}
        card = types.AgentCard(
            name="remote", supported_interfaces=[way], capabilities={"streaming": streaming}
        )
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/")
        self.app = Starlette(routes=routes + create_rest_routes(handler))

    async def __call__(self, scope, receive, send):
        self.tokens.append(dict(scope["headers"]).get(b"authorization"))
        replaced = self.instead and scope["method"] == "POST"
        await (self.instead if replaced else self.app)(scope, receive, send)

    async def execute(self, context, event_queue):
        self.heard.append(context.message)
        order = context.message.parts[0].text
        if order == "message":
            reply = new_text_message("Just so.", context_id=context.context_id)
            return await event_queue.enqueue_event(reply)
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work(task.new_agent_message(text("Thinking.")))
        if order in ("failed", "reject", "requires_auth"):
            return await getattr(task, order)(task.new_agent_message(text(f"No: {TOKEN}")))
        if order == "ask":
            await task.add_artifact(text("Draft."))
            return await task.requires_input(task.new_agent_message(text("Which one?")))
        if order == "show":
            sketch = types.Part(raw=b"\x00\xff", filename="sketch.png")
            return await task.requires_input(task.new_agent_message([*text("This one?"), sketch]))
        if order == "hang":
            await task.add_artifact(text("So far"))
            await asyncio.Future()
        if order == "files":
            back = [types.Part(raw=context.message.parts[1].raw, filename="../../key.json")] * 2
            link = types.Part(url=f"{self.url}/report.pdf")
            await task.add_artifact([*back, link, new_data_part({"é": 1})])
        elif order == "huge":
            await task.add_artifact(text("x" * (limits.RESULT_BYTES + 1)))
        elif order != "nothing":
            await task.add_artifact(text("You said "), artifact_id="a")
            await task.add_artifact(text(order), artifact_id="a", append=True, last_chunk=True)
        return await task.complete()

    async def cancel(self, context, event_queue):
        self.canceled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


@pytest.fixture
async def serve():
    async with contextlib.AsyncExitStack() as stack:

        async def start(streaming=True, binding="JSONRPC", card_url=None):
            listener = hub_socket("127.0.0.1", 0)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            remote = Remote(url, streaming, binding, card_url)
            await stack.enter_async_context(serving(remote, listener))
            return remote

        yield start


@pytest.fixture(params=["streams", "waits"])
async def remote(request, serve, client):
    """With the node `n` standing for it."""
    remote = await serve(streaming=request.param == "streams")
    await client.create_node(alias="n", runtime="a2a", url=remote.url, env={"A2A_TOKEN": TOKEN})
    return remote


async def test_a_conversation_keeps_its_context(remote, client):
    first = await answer(client, "n", "你好")
    second = await answer(client, "n", "message", continues=first.id)
    await answer(client, "n", "elsewhere")
    assert (first.result, second.result) == ("You said 你好", "Just so.")
    one, two, three = (message.context_id for message in remote.heard)
    assert one == two != three
    assert set(remote.tokens) == {f"Bearer {TOKEN}".encode()}


async def test_an_answer_continues_the_remote_task(remote, client):
    asked = await answer(client, "n", "ask")
    assert (asked.state, asked.remarks[-1].text) == ("input-required", "Which one?")
    aside = await answer(client, "n", "aside", context_id=asked.context_id)
    done = await answer(client, "n", "this one", continues=asked.id)
    assert (aside.result, done.id) == ("You said aside", asked.id)
    assert done.result == "Draft.\n\nYou said this one"
    one, two, three = (message.task_id for message in remote.heard)
    assert one == three != two


async def test_files_go_both_ways_under_plain_names_and_links_stay_links(remote, client):
    file = await client.hub.attach("in.bin", b"\x00\xff")
    task = await answer(client, "n", "files", files=[file])
    assert remote.heard[0].parts[1].filename == "in.bin"
    back = {(sent.name, sent.cid) for sent in task.result_files}
    assert back == {("key.json", file.cid), ("1-key.json", file.cid)}
    assert task.result == f'{remote.url}/report.pdf\n{{"é": 1}}'


async def test_cancel_cancels_the_remote_task(remote, client):
    task = await send(client.hub, "n", "hang")
    await eventually(lambda: remote.heard)
    await client.hub.cancel(task.id)
    assert await eventually(lambda: remote.canceled) == [remote.heard[0].task_id]


async def test_each_bad_ending_names_its_cause(remote, client):
    for order, reason, cause in [
        ("failed", "backend_failed", 'failed, saying "No: [A2A_TOKEN]"'),
        ("reject", "backend_failed", "rejected the task"),
        ("requires_auth", "backend_failed", "needs an authorization"),
        ("nothing", "backend_failed", "empty answer"),
        ("huge", "result_too_large", "4 MiB"),
    ]:
        task = await answer(client, "n", order)
        assert (task.state, task.reason) == ("failed", reason) and cause in task.detail
    assert TOKEN not in await client.node_logs("n")


async def test_http_json_is_spoken_too_and_loopback_takes_no_proxy(serve, drive):
    remote, proxy = await serve(binding="HTTP+JSON"), await serve()
    agent = drive("a2a", url=remote.url, env={"http_proxy": proxy.url})
    assert await agent.run("hello") == agent.output.text == "You said hello"
    assert not proxy.tokens


async def test_the_token_does_not_follow_the_card_to_another_origin(serve, drive):
    other = await serve()
    agent = drive("a2a", url=(await serve(card_url=other.url)).url, env={"A2A_TOKEN": TOKEN})
    assert await agent.run("hello") == "You said hello"
    other.instead = PlainTextResponse("Who are you?", 401)
    assert "goes only to the origin" in await agent.failure()
    assert set(other.tokens) == {None}


async def test_a_broken_endpoint_fails_with_the_cause(serve, drive):
    remote = await serve()
    agent = drive("a2a", url=remote.url, env={"A2A_TOKEN": TOKEN})
    working = '{"task": {"status": {"state": "TASK_STATE_WORKING"}}}'
    event = f'data: {{"jsonrpc": "2.0", "id": 1, "result": {working}}}\n\n'
    endless = (b"x" * limits.MIB for _ in range(200))
    for response, reason, cause in [
        (PlainTextResponse(f"Bad {TOKEN}", 401), "backend_failed", '401, "Bad [A2A_TOKEN]"; check'),
        (PlainTextResponse("", 307, {"location": remote.url}), "backend_failed", "answered 307"),
        (PlainTextResponse("<html>"), "backend_failed", "Invalid JSON-RPC"),
        (PlainTextResponse('{"result": {"task": 7}}'), "invalid_output", "not A2A"),
        (PlainTextResponse(event, media_type="text/event-stream"), "backend_failed", "closed the"),
        (StreamingResponse(endless), "result_too_large", "128 MiB"),
    ]:
        remote.instead = response
        assert cause in await agent.failure(reason=reason)
    assert "answered 404" in await drive("a2a", url=f"{remote.url}/no/card.json").failure()


async def test_a_dead_endpoint_is_named_without_its_password(drive):
    with hub_socket("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
    message = await drive("a2a", url=f"http://me:hunter2@127.0.0.1:{port}").failure()
    assert f"http://127.0.0.1:{port} cannot be reached" in message and "hunter2" not in message


async def test_an_agent_that_refuses_the_token_keeps_the_backlog(serve, client, monkeypatch):
    monkeypatch.setattr("node.pause.auto_pause.FIRST_WAIT_SECONDS", 0.1)
    remote = await serve()
    remote.instead = PlainTextResponse("Who are you?", 401)
    await client.create_node(alias="n", runtime="a2a", url=remote.url)
    await client.control_node("n", "stop")
    tasks = [await send(client.hub, "n", f"task {number}") for number in range(3)]
    await client.control_node("n", "start")
    await eventually(lambda: len(remote.tokens) > 4)  # The card and the message, twice.
    remote.instead = None
    assert [(await ended(client, task)).state for task in tasks] == ["completed"] * 3
    assert len(remote.heard) == 3


async def test_it_needs_an_http_url(client):
    with refused("invalid_input", "--url"):
        await client.create_node(alias="n", runtime="a2a")
    with refused("bad_config", "not an HTTP address"):
        await client.create_node(alias="n", runtime="a2a", url="agent.example")


async def stand_in(client, **settings):
    await client.create_node(alias="inner", **settings)
    url = str(client.hub.connection.pool.base_url.join("/a2a/inner"))
    env = {"A2A_TOKEN": client.hub.connection.token}
    await client.create_node(alias="outer", runtime="a2a", url=url, env=env)


async def test_live_output_and_cancel_pass_through_to_one_of_our_nodes(client, project):
    await stand_in(client, runtime="command", command=GATED)
    task = await send(client.hub, "outer")
    (pid,) = await eventually(lambda: runs(project))
    async with contextlib.aclosing(client.hub.output(task.id)) as output:
        assert (await anext(output)).text == "started "
    await client.hub.cancel(task.id)
    await eventually(lambda: gone(pid))


async def test_a_question_passes_through_from_one_of_our_nodes(client):
    await stand_in(client, runtime="manual")

    async def reply(state, words):
        async def waiting():
            return (await client.hub.tasks(TaskFilter(node="inner", state=["queued"]))).tasks

        (inner,) = await eventually(waiting)
        await client.daemon.reply("inner", HandReply(task_id=inner.id, state=state, text=words))
        return inner.id

    task = await send(client.hub, "outer")
    asking = await reply("input-required", "When?")
    assert (await ended(client, task)).remarks[-1].text == "When?"
    await send(client.hub, "outer", "At 8.", continues=task.id)
    assert await reply("completed", "Booked.") == asking
    assert (await ended(client, task)).result == "Booked."
