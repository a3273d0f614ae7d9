"""Each platform under the shared suite, and one from another package under the service."""

import pytest

from channels.catalog import TELEGRAM
from channels.models import NewChannel
from tests.channels.suite import PlatformSuite, Rig
from tests.support.hub import refused
from tests.support.intercom import KEY, KIND, Intercom, Wire
from tests.support.telegram import TOKEN
from tests.support.waiting import eventually

ENTRY_POINTS = """
[anet.channels]
intercom = tests.support.intercom:KIND
absent = no_such_module:KIND
"""


@pytest.fixture
def wire(monkeypatch, tmp_path):
    record = tmp_path / "site" / "intercom-1.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: intercom\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(record.parent)
    monkeypatch.setattr(Intercom, "wire", Wire(), raising=False)
    return Intercom.wire


class TestTelegram(PlatformSuite):
    @pytest.fixture
    def rig(self, api):
        phone, wrong = api.user(11, "ada"), "7001:a-mistaken-secret"
        settings = [{"token": token, "api_url": api.url} for token in (TOKEN, wrong)]
        return Rig(TELEGRAM, *settings, [TOKEN[5:], wrong[5:]], phone.say, lambda: phone.texts)


class TestIntercom(PlatformSuite):
    @pytest.fixture
    def rig(self, wire):
        return Rig(KIND, {"key": KEY}, {"key": "mistaken"}, [KEY], wire.say, lambda: wire.heard)


async def test_a_plugin_gets_pairing_commands_and_answers(channels, wire):
    assert {"telegram", "intercom"} <= {kind.name for kind in await channels.kinds()}
    with refused("bad_config", "No module named"):
        await channels.add(NewChannel(kind="absent", node="agent"))
    added = await channels.add(NewChannel(kind="intercom", node="agent", settings={"key": KEY}))
    for text in (added.pairing.code, "/use agent", "hello"):
        wire.say(text)
    await eventually(lambda: "re: hello" in wire.heard)
    assert len(wire.heard) == 3


async def test_where_only_the_agent_can_write_nothing_is_posted(channels, wire, monkeypatch):
    monkeypatch.setattr(Intercom, "posts", False)
    new = NewChannel(kind="intercom", node="agent", settings={"key": KEY}, allow=["1"])
    assert not (await channels.add(new)).can_write
    wire.say("hello")

    async def answered():
        chats = await channels.chats(None)
        return chats and (await channels.transcript("intercom", "1"))[-1].delivery == "withheld"

    await eventually(answered)
    with refused("wrong_state", "Only its agent"):
        await channels.say(None, "1", "hi")
    assert wire.heard == []
