import asyncio
import contextlib
import gc
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytest_textual_snapshot import SVGImageExtension
from textual.css.stylesheet import Stylesheet

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from anet_tui.settings import HomeConfig
from anet_tui.tui.app import ControlRoom
from hub.protocol.accounts.models import NewInvite, NewUser
from hub.protocol.nodes.models import Presence
from hub.protocol.tasks.models import Chunk, NewTask
from hub.protocol.tasks.work import Answer
from tests.anet_tui.tui.person import MOMENT, Person
from tests.support.hub import TestHub
from tests.support.machines import second_home
from tests.support.runs import PlayedRun

SNAPSHOTS = Path(__file__).parents[3] / "snapshots"
SVGImageExtension.dirname = classmethod(
    lambda cls, *, test_location: str(SNAPSHOTS / test_location.basename)
)

_PARSED = {}

# Writes its task, waits until a file called `go` is in its folder, and finishes.
_GATED = """
import pathlib, sys, time
print("begun:", sys.stdin.read(), flush=True)
while not pathlib.Path("go").exists():
    time.sleep(0.01)
print("finished")
"""


@pytest.fixture(autouse=True)
def in_colour_and_still(monkeypatch):
    monkeypatch.setattr("textual.constants.TEXTUAL_ANIMATIONS", "none")
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture(autouse=True)
def without_rests(monkeypatch):
    """The room rests to spare a person's eyes and processor. `test_in_a_terminal` keeps that."""
    for delay in (
        "panes.approvals.queue.GLANCE_SECONDS",
        "widgets.reader._LOADING_SECONDS",
        "state.jobs._LONGEST_REST",
        "input.input_priority._LULL",
    ):
        monkeypatch.setattr(f"anet_tui.tui.{delay}", MOMENT)
    monkeypatch.setattr("textual.screen.UPDATE_PERIOD", MOMENT)


@pytest.fixture(autouse=True)
def styles_parsed_once(monkeypatch):
    """Textual keeps parsed rules only for one app, and each test makes a new one."""
    parse = Stylesheet._parse_rules

    def parse_once(sheet, *source, **options):
        key = (*source, *options.items(), *sheet._variables.items())
        if key not in _PARSED:
            _PARSED[key] = parse(sheet, *source, **options)
        return _PARSED[key]

    monkeypatch.setattr(Stylesheet, "_parse_rules", parse_once)


@pytest.fixture(autouse=True)
def rare_collections():
    """As in a real control room, since every frame makes thousands of objects."""
    usual = gc.get_threshold()
    gc.set_threshold(20_000)
    yield
    gc.set_threshold(*usual)


@pytest.fixture
def person():
    return Person


@pytest.fixture
def control_room(daemon):
    """Opens the control room on the real daemon."""

    @contextlib.asynccontextmanager
    async def open_it(size=(80, 24), home=daemon.home, landmark=" running", pane="2", **options):
        """`pane` is the key to press first, if any."""
        async with ControlRoom(home, **options).run_test(size=size) as pilot:
            person = Person(pilot)
            await person.press(*pane or "")
            await person.see(landmark)
            yield person

    return open_it


@pytest.fixture
async def newcomer(client):
    """Joins another person, on a machine of their own, and returns their client."""
    async with contextlib.AsyncExitStack() as stack:

        async def join(name, role="member", **profile):
            network_id = (await client.hub.whoami()).network_id
            code = await client.hub.accounts.create_invite(network_id, NewInvite(role=role))
            user = NewUser(username=name, password="tram-velvet-9-oak", invite_code=code, **profile)
            signed_in = await client.hub.accounts.register(user)
            home = second_home(client.home, name)
            HomeConfig.update(home, token=signed_in.token)
            await stack.enter_async_context(Daemon.open(home))
            return await stack.enter_async_context(Client.open(home))

        yield join


@pytest.fixture
def gated_command():
    return [sys.executable, "-c", _GATED]


@pytest.fixture
def release(project):
    """Lets every gated command finish."""
    return (project / "go").touch


@pytest.fixture
async def echo(client):
    return await client.create_node(alias="parrot", runtime="echo")


@pytest.fixture
async def gated(client, gated_command):
    return await client.create_node(alias="slow", runtime="command", command=gated_command)


@pytest.fixture
def send(client):
    async def send(to, text, wait=False, **fields):
        task = await client.hub.send(NewTask(to=to, text=text, **fields))
        return await client.hub.wait(task.id, 30) if wait else task

    return send


@pytest.fixture
async def stage(client):
    """The daemon's hub, for nodes and runs that the test plays."""
    hub = TestHub(None, None, None, client.hub)
    async with contextlib.AsyncExitStack() as stack:

        async def answer(played, pushes):
            """It has nothing to show. A silent node would keep the room from settling."""
            chunks = {"logs": [], "output": [], "inbound": [Chunk(text="{}")]}
            async for push in pushes:
                if (request := push.request) and request.action in chunks:
                    await played.link.answer(request.id, Answer(chunks=chunks[request.action]))

        async def node(alias):
            played = await hub.node(alias)
            presence = Presence(status="idle", runtime="acp", host="far", workdir="/srv/app")
            await played.link.report(presence)
            pushes = await stack.enter_async_context(contextlib.aclosing(played.link.signals()))
            await anext(pushes)
            answering = asyncio.create_task(answer(played, pushes))
            stack.push_async_callback(asyncio.wait, [answering])
            stack.callback(answering.cancel)
            return played

        async def run(played, text=None, to=None):
            if text:
                await client.hub.send(NewTask(to=to, text=text))
            return await PlayedRun.start(hub, played)

        yield SimpleNamespace(node=node, run=run)
