"""The follower, over HTTP, against a real hub whose node writes what the test tells it to."""

import asyncio
import contextlib

import httpx
import pytest

from hub.client.follower import (
    Changed,
    NewAttempt,
    OutputCut,
    TaskFollower,
    TaskSource,
    Unchanged,
)
from hub.client.http import Connection, connection_pool
from hub.client.hub_client import HubClient
from hub.client.outages import Disconnected, is_outage
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import Chunk, NewRemark, Step
from node.runtimes.base import NeedsInput
from node.runtimes.echo import Echo
from tests.support.garbage import TEXT, no_large_garbage
from tests.support.hub import refused, send
from tests.support.waiting import PATIENCE
from tests.torture.proxy import Road

STEP = Step(id="1", title="Reading", status="running")


class Agent:
    """Writes texts and steps, raises errors, and returns the text in a list as its result."""

    def __init__(self):
        self._orders = asyncio.Queue()

    def does(self, *orders):
        for order in orders:
            self._orders.put_nowait(order)

    async def run(self, turn):
        while True:
            match await self._orders.get():
                case str(text):
                    turn.output.write(text)
                case Step() as step:
                    turn.output.step(step)
                case [result]:
                    return result
                case error:
                    raise error


@pytest.fixture
async def agent(client, monkeypatch):
    agent = Agent()
    monkeypatch.setattr(Echo, "run", lambda self, turn: agent.run(turn))
    await client.create_node(alias="agent", runtime="echo")
    return agent


@pytest.fixture
async def task(client, agent):
    return await send(client.hub, "agent")


@pytest.fixture
async def road(client):
    """A proxy to the hub, with a client that goes through it. Empty its `ports` to block it."""
    ports = [httpx.URL(client.hub.connection.url).port]
    async with (
        Road(lambda: ports, seed=0).open() as road,
        connection_pool(f"http://127.0.0.1:{road.port}") as pool,
    ):
        road.ports, road.hub = ports, HubClient(Connection(pool, client.hub.connection.token))
        yield road


def follow(hub, task, seconds=30, retry_if=is_outage, **options):
    async def changes(task):
        while True:
            yield (task := await hub.wait(task.id, seconds, task.version))

    source = TaskSource(changes, lambda task: hub.output(task.id), retry_if)
    return TaskFollower(source, task, **options)


async def read(follower, enough=lambda event: False):
    events = []
    async with asyncio.timeout(PATIENCE):
        async for event in follower:
            events.append(event)
            if enough(event):
                break
    return events


async def read_text(follower, text):
    return await read(follower, lambda _: follower.text == text)


async def read_state(follower, state):
    return await read(follower, lambda _: follower.task.state == state)


def of_kind(kind, events):
    return [event for event in events if isinstance(event, kind)]


@pytest.mark.parametrize(
    ("result", "rest", "ending"),
    [
        ("Let me see. Yes, it is.", ", it is.", ", it is."),
        ("Let me see. Yes", "", ""),
        ("Yes\n", None, ""),
        ("No", None, "\nNo"),
    ],
)
async def test_the_result_continues_the_output_or_replaces_it(
    client, agent, task, result, rest, ending
):
    async with follow(client.hub, task) as follower:
        agent.does("Let me see. ", STEP, "Yes")
        events = await read_text(follower, "Let me see. Yes")
        agent.does([result])
        events += await read(follower)
    assert events[0] == Changed(task, None) and events[-1].task.state == "completed"
    assert [chunk.step or chunk.text for chunk in of_kind(Chunk, events)] == [
        "Let me see. ",
        STEP,
        "Yes",
    ]
    assert (follower.rest_of(result), follower.ending(result, gap="\n")) == (rest, ending)


async def test_with_drain_a_slow_viewer_gets_all_output_before_the_end(client, agent, task):
    steps = [STEP.model_copy(update={"id": str(number)}) for number in range(30)]
    async with follow(client.hub, task, drain=True) as follower:
        agent.does("a")
        await read_text(follower, "a")
        agent.does(*steps, "z", ["az"])
        assert (await client.hub.wait(task.id, PATIENCE)).state == "completed"
        events = await read(follower)
    assert [chunk.step for chunk in of_kind(Chunk, events)] == [*steps, None]
    assert (follower.text, events[-1].task.state) == ("az", "completed")


async def test_a_retry_begins_the_output_again(client, agent, task):
    async with follow(client.hub, task, until=lambda task: task.state == "completed") as follower:
        agent.does("first")
        await read_text(follower, "first")
        agent.does(AnetError(Reason.BACKEND_FAILED, "It broke."))
        await read_state(follower, "failed")
        await client.hub.retry(task.id)
        agent.does("second")
        events = await read_text(follower, "second")
    assert of_kind(NewAttempt, events) == [NewAttempt(had_text=True)]
    assert follower.task.attempt == 2


async def test_a_pause_is_waited_out(client, agent, task):
    async with follow(client.hub, task, seconds=0.02) as follower:
        agent.does("before")
        await read_text(follower, "before")
        await client.hub.pause("agent")
        await read_state(follower, "queued")
        await read(follower, lambda event: isinstance(event, Unchanged))
        assert (follower.text, follower.task.node_paused) == ("", True)
        await client.hub.resume("agent")
        agent.does("after")
        await read_text(follower, "after")
        agent.does(["after"])
        await read(follower)
    assert follower.task.state == "completed"


async def test_a_question_settles_the_task_until_it_is_answered(client, agent, task):
    agent.does(NeedsInput("Which tone?"))
    async with follow(client.hub, task, until=lambda task: task.settled) as follower:
        await read(follower)
    assert (await client.hub.task(task.id)).node_remark.text == "Which tone?"
    async with follow(client.hub, follower.task) as follower:
        await client.hub.follow_up(task.id, NewRemark(text="Formal", message_id="answer"))
        agent.does(["Dear Sir"])
        events = await read(follower)
    assert of_kind(NewAttempt, events) == [NewAttempt(had_text=False)]
    assert follower.task.state == "completed"


async def test_after_an_outage_the_output_goes_on_where_it_was_cut(road, agent, task):
    done = STEP.model_copy(update={"status": "done"})
    async with follow(road.hub, task, seconds=0.02) as follower:
        agent.does("one ", STEP, "twö")
        events = await read_text(follower, "one twö")
        port = road.ports.pop()
        road.cut()
        agent.does(" three", done, "!")
        events += await read(follower, lambda e: isinstance(e, Disconnected) and e.seconds > 0)
        road.ports.append(port)
        events += await read_text(follower, "one twö three!")
    assert [chunk.step for chunk in of_kind(Chunk, events) if chunk.step] == [STEP, done]
    assert of_kind(Disconnected, events)[0].seconds == 0
    assert [cut.error.reason for cut in of_kind(OutputCut, events)] == [Reason.HUB_UNREACHABLE]


async def test_each_new_cause_of_a_cut_is_told_once(client, agent, task):
    causes = [Reason.HUB_UNREACHABLE] * 2 + [Reason.NODE_UNREACHABLE] * 2

    async def changes(task):
        while True:
            yield (task := await client.hub.wait(task.id, 0.02, task.version))

    async def output(task):
        if causes:
            raise AnetError(causes.pop(0), "It is away.")
        yield Chunk(text="back")

    async with TaskFollower(TaskSource(changes, output), task) as follower:
        events = await read_text(follower, "back")
    told = [cut.error.reason for cut in of_kind(OutputCut, events)]
    assert told == [Reason.HUB_UNREACHABLE, Reason.NODE_UNREACHABLE]


async def test_an_error_that_is_not_retried_is_raised_and_holds_no_text(road, agent, task):
    async def follow_until_cut():
        async with follow(road.hub, task, retry_if=lambda _: False) as follower:
            agent.does(TEXT)
            await read_text(follower, TEXT)
            road.ports.clear()
            road.cut()
            await read(follower)

    with no_large_garbage(), contextlib.suppress(AnetError):
        await follow_until_cut()
        pytest.fail("It raised nothing.")


async def test_an_unknown_task_is_no_outage(client, task):
    with refused("task_not_found"):
        async with follow(client.hub, task.model_copy(update={"id": "f" * 32})) as follower:
            await read(follower)


async def test_leaving_stops_the_reading_and_not_the_task(client, agent, task):
    async with follow(client.hub, task) as follower:
        agent.does("a")
        await read_text(follower, "a")
    ours = ("Following a task", "Reading a task's output")
    assert not [each for each in asyncio.all_tasks() if each.get_name() in ours]
    agent.does(["done"])
    assert (await client.hub.wait(task.id, PATIENCE)).state == "completed"
