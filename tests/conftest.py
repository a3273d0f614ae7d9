import gc
import os
import signal

import pytest
from hypothesis import settings

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from anet_tui.daemon.launcher import stop_daemon
from anet_tui.daemon.lock import lock_holder
from node.home import Home
from tests.support.command import Anet
from tests.support.hub import TestHub
from tests.support.postgres import Postgres, require_postgres
from tests.support.shortcuts import take_shortcuts

take_shortcuts()
Anet.forked = True
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The same under nohup.


def pytest_configure(config):
    """Leave out the slow tests, unless the command names a path or chooses with `-m`."""
    config.addinivalue_line("markers", "slow: runs only with `-m slow`, or when its path is named")
    if config.args_source != pytest.Config.ArgsSource.ARGS and not config.option.markexpr:
        config.option.markexpr = "not slow"


def pytest_collection_finish():
    """Spare the garbage collector everything that has been imported, as the daemon does."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test sees the developer's own home, tokens or agent logins."""
    for name in os.environ:
        if name.startswith(("ANET_", "ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current directory, in which new nodes work."""
    folder = tmp_path / "project"
    folder.mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def home(tmp_path, monkeypatch, project, clean_environment):
    home = Home((tmp_path / "home").resolve())
    monkeypatch.setenv("ANET_HOME", str(home.path))
    yield home
    if lock_holder(home) != os.getpid():
        stop_daemon(home)


@pytest.fixture
async def daemon(home):
    """A real daemon, with its sockets and SQLite, inside the test's event loop."""
    async with Daemon.open(home, port=0, open_registration=True) as daemon:
        yield daemon


@pytest.fixture
async def client(daemon):
    async with Client.open(daemon.home) as client:
        yield client


@pytest.fixture
def anet(home, project):
    return Anet(home, project)


@pytest.fixture
async def hub(tmp_path):
    async with TestHub.open(tmp_path) as hub:
        yield hub


@pytest.fixture(scope="session")
def postgres():
    require_postgres()
    with Postgres.open(durable=False) as server:
        yield server


@pytest.fixture
def database_url(postgres):
    """An empty PostgreSQL database. The address has a password in it."""
    url = postgres.new_database()
    yield url
    postgres.drop(url)
