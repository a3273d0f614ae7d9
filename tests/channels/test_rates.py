"""With Telegram's real rate limits, on both sides."""

import contextlib
import time
from types import SimpleNamespace

import pytest

from channels.platform import Throttled
from channels.telegram.rate_limits import PER_SECOND, RateLimiter
from tests.support.telegram import BotApi, too_many
from tests.support.waiting import eventually


@pytest.fixture
async def api():
    async with BotApi.open() as api:
        yield api


@pytest.mark.slow
async def test_many_busy_chats_draw_no_429(api, channels, owner):
    phones = [api.user(number, "x") for number in range(100, 140)]
    for phone in phones:
        await channels.admit(None, phone.id)
    for phone in phones:
        phone.say("repeat 400")
    for phone in phones:
        await phone.sees("line 399")
    assert [call for call in api.calls if call.status != 200] == []


def test_calls_that_are_slow_to_arrive_keep_their_place_in_the_limit(monkeypatch):
    clock, pacing = SimpleNamespace(now=0), RateLimiter()
    monkeypatch.setattr(
        "channels.telegram.rate_limits.time", SimpleNamespace(monotonic=lambda: clock.now)
    )
    with contextlib.ExitStack() as on_their_way:
        for chat in range(PER_SECOND):
            on_their_way.enter_context(pacing.message(str(chat)))
        clock.now = 5
        with pytest.raises(Throttled):
            pacing.check("another", urgent=True)
    clock.now = 5.9
    with pytest.raises(Throttled):
        pacing.check("another", urgent=True)
    clock.now = 6
    pacing.check("another", urgent=True)


@pytest.mark.slow
async def test_after_a_429_on_an_edit_that_chat_alone_rests(api, owner, friend, agent):
    throttled = []

    def throttle_once(method, fields):
        if method == "editMessageText" and not throttled:
            throttled.append(time.monotonic())
            raise too_many(3)

    api.interfere = throttle_once
    friend.say("slow")
    agent.steps.put_nowait("One")
    await friend.sees("One")
    agent.steps.put_nowait(", two")
    await eventually(lambda: throttled)
    agent.steps.put_nowait(", three")
    agent.steps.put_nowait(None)
    owner.say("meanwhile")
    await owner.sees("re: meanwhile")
    await friend.sees("One, two, three")
    later = [call.at for call in api.calls if call.chat == 22 and call.at > throttled[0]]
    assert min(later) >= throttled[0] + 3
    assert friend.texts == ["One, two, three"]


@pytest.mark.slow
async def test_the_answer_comes_although_its_draft_was_deleted(api, friend, agent):
    friend.say("slow")
    agent.steps.put_nowait("One")
    del api.chats[22][(await friend.sees("One")).id]
    agent.steps.put_nowait(", two")
    agent.steps.put_nowait(None)
    await friend.sees("One, two")
