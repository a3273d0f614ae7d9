"""Pictures of the Channels pane, from fixed records."""

import asyncio
from datetime import timedelta

from channels.catalog import MCP, TELEGRAM
from channels.models import ChannelStatus, Chat, Line, Pairing, Person
from tests.anet_tui.tui.records import NOW
from tests.anet_tui.tui.stand_in import Records
from tests.anet_tui.tui.test_snapshots import SMALL, both_sizes, picture  # noqa: F401

# ruff: noqa: F811 (the fixture is imported)


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def person(id, name, standing, first_words=None):
    known = {"chat": id, "first_words": first_words, "since": ago(12)}
    return Person(id=id, name=name, standing=standing, **known)


def chat(id, title, unread=0, taken_over=False):
    known = {"private": True, "node": None, "problem": None, "active_at": ago(1)}
    return Chat(id=id, title=title, unread=unread, taken_over=taken_over, **known)


def line(id, role, author, text, delivery="sent"):
    said = {"role": role, "author": author, "text": text, "markdown": role == "agent"}
    return Line(id=id, delivery=delivery, at=ago(2), **said)


STATUSES = [
    ChannelStatus(
        name="telegram",
        kind="telegram",
        bot="@shop_bot",
        node="coder",
        health="ok",
        last_error="Telegram does not answer; it is being tried again.",
        last_error_at=ago(40),
        notices=["limits", "tasks"],
        pairing=Pairing(code="K7M2QX9WDP", expires_at=ago(-50)),
        people=[
            person("11", "ada", "owner"),
            person("22", "bo", "admitted"),
            person("66", "eve", "asking", "Hi, Bo said that I could ask you about the build."),
        ],
    ),
    ChannelStatus(
        name="wechat",
        kind="mcp",
        bot="wechat",
        node="digest",
        health="failing",
        problem="The plugin bun exited with 1.",
        can_write=False,
    ),
]
CHATS = [chat("11", "ada"), chat("22", "bo", taken_over=True), chat("-100", "发布小组", unread=3)]
LINES = [
    line(1, "person", "ada", "Why does the build fail?", "received"),
    line(2, "agent", "coder", "`test_login` expects a **302**, and gets a 200."),
    line(3, "operator", "operator", "I will look after lunch.", "waiting"),
    line(-1, "agent", "coder", "Reading the view now", "writing"),
]


class Chatting(Records):
    def __init__(self, statuses=STATUSES):
        super().__init__()
        self._statuses = statuses

    async def lines(self, path):
        yield "{}"
        await asyncio.Event().wait()

    async def request(self, method, path, json=None, params=None):
        found = {
            "/channels": self._statuses,
            "/channels/kinds": [TELEGRAM, MCP],
            "/channels/chats": CHATS if params.get("channel") == "telegram" else [],
            "/channels/lines": LINES,
        }
        return [each.model_dump(mode="json") for each in found[path]]


@both_sizes
def test_no_channels(picture, size):
    assert picture(size, "8", "Press n to add one", Chatting, statuses=[])


@both_sizes
def test_channel(picture, size):
    assert picture(size, "8", "K7M2QX9WDP", Chatting)


@both_sizes
def test_transcript(picture, size):
    assert picture(size, "8jj", "Reading the view", Chatting)


def test_stranger(picture):
    assert picture(SMALL, "8j", "Bo said", Chatting)


def test_adding(picture):
    assert picture(SMALL, ["8", "n", "enter", *"7001:abc"], "••••••••", Chatting)
