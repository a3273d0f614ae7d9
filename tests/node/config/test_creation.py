"""A creation that fails leaves nothing, and a node that cannot start harms no other."""

import errno
import os

import pytest

from hub.api.local_link import LocalOwnerLink
from hub.protocol.errors import AnetError, Reason
from node.worker.journal import Journal
from node.worker.outcome_reporter import OutcomeReporter
from tests.support.agents import answer, git
from tests.support.hub import refused
from tests.support.machines import Machine
from tests.support.waiting import eventually

AWAY = AnetError(Reason.HUB_UNREACHABLE, "The hub does not answer.")
FAULTS = {
    "a bug": (KeyError("lost"), "fault of its own"),
    "no open files": (OSError(errno.EMFILE, os.strerror(errno.EMFILE)), "ulimit -n"),
    "a refusal": (AWAY, "does not answer"),
}
STEPS = [
    "node.config.folder.write_model",
    "node.config.folder.sync_folder",
    "node.fleet.issue_token",
    "node.config.registration.write_model",
    "node.worker.outcome_reporter.OutcomeReporter.recover",
    "node.node.RunningNode._load",
    "hub.api.local_link.LocalOwnerLink.nodes",
]


@pytest.fixture
def repository(project):
    git(project, "init", "-q")
    (project / "a.txt").write_text("one\n")
    git(project, "add", ".")
    git(project, "commit", "-qm", "first")
    return project


def raising(error):
    def fail(*arguments):
        raise error

    return fail


async def traces(client, repository):
    return [
        *client.home.nodes.iterdir(),
        *client.home.work.glob("[!.]*"),
        *await client.hub.nodes(),
        *(await client.daemon.status())["nodes"],
        *git(repository, "branch", "--list", "anet/*").splitlines(),
        *git(repository, "worktree", "list").splitlines()[1:],
    ]


async def test_a_failure_at_any_step_leaves_nothing(client, repository, monkeypatch):
    for step in STEPS:
        for error, saying in FAULTS.values():
            with monkeypatch.context() as patch, pytest.raises(AnetError) as refusal:
                patch.setattr(step, raising(error))
                await client.create_node(alias="w", runtime="echo", worktree=True)
            assert await traces(client, repository) == [], step
            assert saying in refusal.value.message, step
    await client.create_node(alias="w", runtime="echo", worktree=True)
    assert (await answer(client, "w")).state == "completed"


async def test_a_working_folder_made_for_it_goes_too(client, repository, monkeypatch):
    monkeypatch.setattr("node.fleet.issue_token", raising(AWAY))
    with refused("hub_unreachable"):
        await client.create_node(alias="w", runtime="echo", cwd=client.home.path)
    assert await traces(client, repository) == []


async def test_a_checkout_that_fails_leaves_no_branch(client, repository):
    (repository / ".gitattributes").write_text("*.txt filter=needed\n")
    git(repository, "add", ".gitattributes")
    git(repository, "commit", "-qm", "second")
    git(repository, "config", "filter.needed.smudge", "false")
    git(repository, "config", "filter.needed.required", "true")
    with refused("invalid_input", "needed"):
        await client.create_node(alias="w", runtime="echo", worktree=True)
    assert await traces(client, repository) == []


async def test_a_hub_that_left_after_it_registered_is_told_later(client, repository, monkeypatch):
    register = LocalOwnerLink.register_node

    async def lose_the_answer(*arguments):
        await register(*arguments)
        raise AWAY

    with monkeypatch.context() as patch:
        patch.setattr(LocalOwnerLink, "register_node", lose_the_answer)
        patch.setattr(LocalOwnerLink, "delete_node", raising(AWAY))
        with refused("hub_unreachable"):
            await client.create_node(alias="w", runtime="echo")
        assert await client.hub.nodes()

    async def is_clean():
        return not await traces(client, repository)

    await eventually(is_clean)


@pytest.fixture
async def stopped(home):
    """A machine with the nodes `harmed` and `well`, each of which has done a task."""
    machine = await Machine(home, port=0).start()
    for alias in ("harmed", "well"):
        await machine.client.create_node(alias=alias, runtime="echo")
        await answer(machine.client, alias)
    await machine.stop()
    yield machine
    await machine.stop()


async def detail_of_harmed(client):
    return (await client.daemon.status())["nodes"][0]["detail"]


async def test_a_bug_at_one_nodes_start_stops_nothing_else(stopped, monkeypatch, caplog):
    recover = OutcomeReporter.recover

    async def crash(reporting):
        if reporting._folder.alias == "harmed":
            raise KeyError("lost")
        await recover(reporting)

    with monkeypatch.context() as patch:
        patch.setattr(OutcomeReporter, "recover", crash)
        client = (await stopped.start()).client
    assert "KeyError" in await detail_of_harmed(client) and "Traceback" in caplog.text
    assert (await answer(client, "well")).state == "completed"
    await client.control_node("harmed", "start")
    assert (await answer(client, "harmed")).state == "completed"


async def test_a_node_that_lacked_open_files_starts_once_there_are_some(stopped, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "unsettled", raising(FAULTS["no open files"][0]))
        client = (await stopped.start()).client
        assert "ulimit -n" in await eventually(lambda: detail_of_harmed(client))
    assert (await answer(client, "harmed")).state == "completed"


@pytest.mark.parametrize("saying", ["empty", "missing"])
async def test_a_lost_journal_is_replaced_only_on_request(stopped, home, saying):
    (journal := home.nodes / "harmed" / "journal.db").unlink()
    if saying == "empty":
        journal.touch()
    client = (await stopped.start()).client
    assert f"journal.db is {saying}" in (await detail_of_harmed(client) or "")
    assert not journal.exists() or journal.read_bytes() == b""
    journal.unlink(missing_ok=True)
    await client.control_node("harmed", "restart")
    assert (await answer(client, "harmed")).state == "completed"
