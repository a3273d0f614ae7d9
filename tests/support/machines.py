"""A second home on this machine, standing in for another machine."""

import contextlib
import shlex

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from anet_tui.daemon.launcher import stop_daemon
from anet_tui.settings import HomeConfig
from node.home import Home
from tests.support.command import Anet


def second_home(first, name="second"):
    """A home that uses `first`'s hub, as the same person."""
    config, home = HomeConfig.read(first), Home(first.path.with_name(name))
    home.create()
    config.model_copy(update={"own_hub": None}).write(home)
    return home


class Machine:
    """A daemon that a test can stop and start."""

    def __init__(self, home, **listening):
        self.home, self._listening = home, listening
        self._stack = contextlib.AsyncExitStack()

    async def start(self):
        enter = self._stack.enter_async_context
        self.daemon = await enter(Daemon.open(self.home, **self._listening))
        self.client, self._listening = await enter(Client.open(self.home)), {}
        return self

    async def stop(self):
        await self._stack.aclose()


@contextlib.contextmanager
def shells(folder):
    """Yields a function that gives the `anet` command of a new machine with that name."""
    made = []

    def shell(name):
        project = folder.resolve() / name / "project"
        project.mkdir(parents=True)
        made.append(Anet(Home(project.with_name("home")), project))
        return made[-1]

    try:
        yield shell
    finally:
        for anet in made:
            stop_daemon(anet.home)


def join_words(inviter, *options):
    """The arguments of the line that `anet invite` prints."""
    return shlex.split(inviter("invite", *options))[1:]
