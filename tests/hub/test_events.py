from contextlib import aclosing

from hub.protocol import limits
from hub.protocol.tasks.models import NewTask
from tests.support.hub import TestHub, send


async def take(events, count):
    return [await anext(events) for _ in range(count)]


async def test_a_stream_opens_with_reset_and_then_pushes_each_move(hub):
    node = await hub.node("worker")
    async with aclosing(hub.admin.events()) as events:
        assert (await anext(events)).kind == "reset"
        await send(hub.admin, "worker")
        await node.complete()
        states = [event.transition.state for event in await take(events, 4)]
    assert states == ["queued", "accepted", "running", "completed"]


async def test_a_reader_resumes_by_id_even_across_a_restart(place):
    async with TestHub.open(place) as hub:
        await hub.node("worker")
        async with aclosing(hub.admin.events()) as events:
            last = await anext(events)
        await send(hub.admin, "worker", "before")
    async with TestHub.open(place) as hub:
        await send(hub.admin, "worker", "after")
        async with aclosing(hub.admin.events(last.id)) as events:
            *missed, ready = await take(events, 3)
    assert ([event.task.title for event in missed], ready.kind) == (["before", "after"], "ready")


async def test_an_id_from_elsewhere_resets(hub):
    for event_id in ["abcdef-1", "", "-", "²"]:
        async with aclosing(hub.admin.events(event_id)) as events:
            assert (await anext(events)).kind == "reset"


async def test_a_slow_reader_is_dropped_and_misses_nothing_on_return(hub, monkeypatch):
    monkeypatch.setattr(limits, "EVENT_BUFFER", 3)
    await hub.node("worker")
    caller = (await hub.services.authenticator.authenticate(hub.admin.connection.token)).within()
    slow = hub.services.events.follow(caller, None)
    last = await anext(slow)
    for number in range(5):
        await hub.services.sending.task(caller, NewTask(to="worker", text=str(number)))
    assert [event async for event in slow] == []
    async with aclosing(hub.admin.events(last.id)) as events:
        assert [event.task.title for event in await take(events, 5)] == list("01234")
