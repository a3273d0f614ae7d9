"""Background tasks: none dies unnoticed."""

import asyncio

from hub.protocol.errors import AnetError, Reason
from hub.support import background
from hub.support.background import Background, failing, spawn, worked
from hub.support.backoff import Backoff


def quickly():
    return Backoff(0.001, 0.001)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)


async def crash():
    raise KeyError("lost")


async def test_a_crash_is_logged_with_its_traceback(caplog):
    await asyncio.wait([spawn(crash(), "Counting")])
    assert "Counting failed: KeyError: 'lost'" in caplog.text
    assert "in crash" in caplog.text


async def test_a_refusal_is_logged_as_its_sentence(caplog):
    async def refuse():
        raise ExceptionGroup("", [AnetError(Reason.HUB_UNREACHABLE, "The hub is away.")])

    await asyncio.wait([spawn(refuse(), "Counting")])
    assert "Counting failed: The hub is away." in caplog.text
    assert "Traceback" not in caplog.text


async def test_a_loop_is_listed_while_it_keeps_failing_and_is_logged_once(caplog):
    broken = True

    async def step():
        if broken:
            await crash()

    async with Background() as tasks:
        tasks.every(0.001, step, "Counting")
        await until(failing)
        assert [(loop.what, loop.cause) for loop in failing()] == [("Counting", "KeyError: 'lost'")]
        broken = False
        await until(lambda: not failing())
    assert caplog.text.count("Traceback") == 1


async def test_a_loop_that_never_returns_works_once_it_says_so_or_stays_up(monkeypatch):
    tries, go_on = 0, asyncio.Event()

    async def listen():
        nonlocal tries
        if (tries := tries + 1) <= 3:
            await crash()
        await go_on.wait()
        worked()
        await asyncio.Event().wait()

    async with Background() as tasks:
        tasks.keep(listen, "Listening", quickly())
        await until(lambda: tries == 4)
        assert failing()
        with monkeypatch.context() as patch:
            patch.setattr(background, "_STEADY_SECONDS", -1)
            assert not failing()
        go_on.set()
        await until(lambda: not failing())


async def test_a_loop_outlives_the_cancellation_of_what_it_awaited():
    async def step():
        future = asyncio.get_running_loop().create_future()
        future.cancel()
        await future

    async with Background() as tasks:
        tasks.keep(step, "Listening", quickly())
        await until(failing)
    assert not failing()


async def test_closing_ends_a_loop_that_swallows_its_cancellation_and_what_starts_later():
    began = asyncio.Event()

    async def step():
        began.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            tasks.start(asyncio.Event().wait(), "Waiting")

    async with Background() as tasks:
        loop = tasks.keep(step, "Listening")
        await began.wait()
    assert loop.done()


async def test_a_step_that_is_retried_ends_with_its_first_success():
    tries = []

    async def step():
        tries.append(len(tries))
        if len(tries) < 3:
            await crash()

    await Background().retry(step, "Sending", quickly())
    assert tries == [0, 1, 2]
