"""What every platform must do. Subclass `PlatformSuite`, and give it a `rig` fixture."""

import asyncio
import contextlib
import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from channels.catalog import Kind
from channels.platform import Throttled
from hub.protocol.errors import AnetError
from tests.support.waiting import eventually


@dataclass
class Rig:
    """The far side of a platform, with one person in a private chat."""

    kind: Kind
    settings: dict
    wrong_settings: dict
    secrets: list[str]
    say: Callable[[str], object]
    shown: Callable[[], list[str]]
    """The texts that the person has from the bot."""
    redelivers: bool = True
    """Whether the service repeats what was never confirmed."""
    processes: object = None
    """For a platform that starts programs."""


@contextlib.asynccontextmanager
async def listening(rig, accept=True):
    """Yields the platform and what it delivers. Unless accepted, a delivery never returns."""
    heard, sound = [], asyncio.Event()

    async def deliver(arrivals):
        heard.extend(arrivals)
        sound.set()
        if arrivals and not accept:
            await asyncio.Event().wait()

    platform = rig.kind.load(rig.settings, rig.processes)
    await platform.connect({"help": "List the commands"})
    job = asyncio.create_task(platform.listen(deliver))
    try:
        await eventually(sound.is_set)
        yield platform, heard
    finally:
        job.cancel()
        await asyncio.wait([job])
        await platform.close()


async def when_allowed(call):
    while True:
        try:
            return await call()
        except Throttled as throttled:
            await asyncio.sleep(throttled.seconds)


async def first_address(rig, heard):
    rig.say("hello")
    await eventually(lambda: heard)
    return heard[0].address


class PlatformSuite:
    async def test_messages_arrive_exactly_in_order_and_with_ids_of_their_own(self, rig):
        texts = ["same", "same", "🙂 <b>\n\t*two* lines"]
        async with listening(rig) as (_, heard):
            for text in texts:
                rig.say(text)
            await eventually(lambda: len(heard) == 3)
        assert [said.text for said in heard] == texts
        assert len({said.id for said in heard}) == 3
        assert len({(said.address, said.sender) for said in heard}) == 1

    async def test_what_was_not_stored_comes_again_under_the_same_id(self, rig):
        if not rig.redelivers:
            pytest.skip("the service repeats nothing")
        async with listening(rig, accept=False) as (_, lost):
            await first_address(rig, lost)
        async with listening(rig) as (_, heard):
            await eventually(lambda: heard)
        assert heard[0].id == lost[0].id

    async def test_a_long_text_is_posted_whole(self, rig):
        text = "".join(f"{number} 🙂 *\n" for number in range(2000))
        async with listening(rig) as (platform, heard):
            to = await first_address(rig, heard)
            if not platform.posts:
                with pytest.raises(AnetError):
                    await platform.post(to, platform.split("x", False)[0])
                return
            parts = platform.split(text, False)
            assert parts == platform.split(text, False)
            ids = [await when_allowed(lambda p=part: platform.post(to, p)) for part in parts]
        assert " ".join(rig.shown()).split() == text.split()
        assert len(set(ids)) == len(parts)

    async def test_an_edit_can_be_repeated_and_a_message_removed(self, rig):
        async with listening(rig) as (platform, heard):
            to = await first_address(rig, heard)
            (one,), (two,) = platform.split("one", True), platform.split("two", True)
            if not platform.edits:
                with pytest.raises(AnetError):
                    await platform.edit(to, "1", two)
                return
            message = await when_allowed(lambda: platform.post(to, one))
            for _ in range(2):
                await when_allowed(lambda: platform.edit(to, message, two))
            assert rig.shown() == ["two"]
            await when_allowed(lambda: platform.remove(to, message))
            assert rig.shown() == []

    async def test_wrong_settings_get_a_sentence_and_no_secret_shows(self, rig, caplog):
        caplog.set_level(logging.DEBUG)
        async with listening(rig) as (_, heard):
            await first_address(rig, heard)
        with pytest.raises(AnetError) as caught:
            platform = rig.kind.load(rig.wrong_settings, rig.processes)
            try:
                await platform.connect({})
            finally:
                await platform.close()
        shown = caplog.text + "".join(traceback.format_exception(caught.value))
        assert "\n" not in caught.value.message
        assert [secret for secret in rig.secrets if secret in shown] == []
