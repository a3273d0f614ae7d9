"""Hubs of two versions on one PostgreSQL database, as real processes."""

import signal

import httpx
import psutil
import pytest

from anet_tui.daemon.launcher import stop_daemon
from tests.deploy.test_dumps import dump, load
from tests.release.installation import Machine
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture
def hubs(release, tmp_path, database_url):
    """The released anet, running, and today's, which is not."""
    old, new = Machine(tmp_path / "old", release.programs), Machine(tmp_path / "new")
    for machine in (old, new):
        machine.env["ANET_DATABASE_URL"] = database_url
    try:
        old.up()
        old.create("echo", "echo")
        yield old, new
    finally:
        for machine in (old, new):
            stop_daemon(machine.home)


def health(machine):
    return httpx.get(f"{machine.config['hub']}/health").status_code


def test_the_database_is_not_upgraded_under_a_released_hub(hubs, postgres, database_url):
    old, new = hubs
    assert "older anet still use it (from 127.0.0.1)" in new.refusal("up", "--port", 0)
    assert postgres.sql(database_url, "SELECT max(version) FROM anet_format") == "1"
    assert old("send", "echo", "undisturbed", "--wait") == "undisturbed"
    old("node", "stop", "echo")
    queued = old.send("send", "echo", "waiting")
    old("down")
    new.up()
    assert new.task(queued)["state"] == "queued"


def test_a_released_hub_that_was_cut_off_cannot_come_back(hubs, postgres, database_url):
    old, new = hubs
    daemon = psutil.Process(int(old.home.lock_file.read_text()))
    daemon.send_signal(signal.SIGSTOP)
    try:
        its_own = "application_name = 'anet' AND datname = current_database()"
        end = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {its_own}"
        postgres.sql(database_url, end)
        new.up()
    finally:
        daemon.send_signal(signal.SIGCONT)
    until(lambda: "upgrade anet on this hub" in old.run("send", "echo", "late").err)
    assert health(old) == 503
    assert new.json("task", "ls") == []


def test_a_dump_of_the_release_is_noticed(hubs, postgres, database_url, tmp_path):
    old, new = hubs
    old("node", "stop", "echo")
    queued = old.send("send", "echo", "waiting")
    file = dump(database_url, tmp_path / "dump")
    new.env["ANET_DATABASE_URL"] = load(postgres.new_database(), file)
    new.up()
    assert new.task(queued)["reason"] == "interrupted"
