import contextlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytest_textual_snapshot import SVGImageExtension
from textual import events
from textual._context import visible_screen_stack

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from anet_tui.settings import HomeConfig
from anet_tui.tui.app import ControlRoom
from hub.protocol.accounts.models import NewInvite, NewUser
from hub.protocol.nodes.models import Presence
from hub.protocol.tasks.models import NewTask
from tests.support.hub import TestHub
from tests.support.machines import second_home
from tests.support.runs import PlayedRun
from tests.support.waiting import eventually

SNAPSHOTS = Path(__file__).parents[3] / "snapshots"
SVGImageExtension.dirname = classmethod(
    lambda cls, *, test_location: str(SNAPSHOTS / test_location.basename)
)

# Writes its task, waits until a file called `go` is in its folder, and finishes.
_GATED = """
import pathlib, sys, time
print("begun:", sys.stdin.read(), flush=True)
while not pathlib.Path("go").exists():
    time.sleep(0.01)
print("finished")
"""


def _key_event(key):
    if key in (" ", "space"):
        return events.Key("space", " ")
    return events.Key(key, key if len(key) == 1 else None)


class Person:
    """Someone at the keyboard, who knows only what the screen shows."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def strips(self):
        # Drawn without these, a dialog would keep a blank background in its cache.
        visible_screen_stack.set(self.app._background_screens)
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    @property
    def selected(self):
        """The text of the row under the cursor, in the topmost list."""
        rows = [line.rpartition("▌")[2] for line in self.screen.splitlines() if "▌" in line]
        return rows[-1].partition("│")[0]

    async def press(self, *keys):
        """The pilot's own `press` waits for an idle process, which a daemon seldom leaves it."""
        for key in keys:
            self.app.post_message(_key_event(key))
            await self.pilot._wait_for_screen()

    def type(self, text):
        """All at once, as a fast typist over a slow link would."""
        for character in text:
            self.app.post_message(_key_event(character))

    def paste(self, text):
        self.app.post_message(events.Paste(text))

    async def see(self, *texts, without=()):
        def shown():
            screen = self.screen
            return all(t in screen for t in texts) and not any(t in screen for t in without)

        try:
            await eventually(lambda: not self.app.is_running or shown())
        except AssertionError:
            pytest.fail(f"no {texts} without {without} in:\n{self.screen}")
        assert self.app.is_running


@pytest.fixture(autouse=True)
def in_colour_and_still(monkeypatch):
    monkeypatch.setattr("textual.constants.TEXTUAL_ANIMATIONS", "none")
    monkeypatch.setattr("anet_tui.tui.panes.approvals.queue.GLANCE_SECONDS", 0.001)
    monkeypatch.delenv("NO_COLOR", raising=False)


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
            await person.see(landmark, without=["Connecting…"])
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

        async def node(alias):
            played = await hub.node(alias)
            presence = Presence(status="idle", runtime="acp", host="far", workdir="/srv/app")
            await played.link.report(presence)
            pushes = await stack.enter_async_context(contextlib.aclosing(played.link.signals()))
            await anext(pushes)
            return played

        async def run(played, text=None, to=None):
            if text:
                await client.hub.send(NewTask(to=to, text=text))
            return await PlayedRun.start(hub, played)

        yield SimpleNamespace(node=node, run=run)
