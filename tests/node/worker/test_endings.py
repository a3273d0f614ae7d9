"""Whatever goes wrong around a run, its task ends with a cause and the slot is free."""

import asyncio
import contextlib
import errno

import pytest

from hub.api.local_link import LocalLink
from hub.protocol.errors import AnetError, Reason
from node.identity.notary import Notary
from node.runtimes.echo import Echo
from node.worker import outcome_reporter, run
from node.worker.failures import KEPT
from node.worker.journal import Journal
from node.worker.live_output import LiveOutput
from node.workspace.attachments import Attachments
from tests.support.agents import answer, ended
from tests.support.hub import send
from tests.support.machines import Machine
from tests.support.waiting import eventually

REPORT = ["sh", "-c", 'echo draft > "$ANET_FILES_OUT/report.txt"; cat']


def fail(monkeypatch, owner, name, error, times=1):
    """Have a method raise `error` on its next calls."""
    real, left = getattr(owner, name), [error] * times

    def failing(*arguments, **options):
        if left:
            raise left.pop()
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, failing)


def kept(home, name):
    return [path.read_text() for path in home.work.glob(f".files/*/unsent/**/{name}")]


async def drafts(client, home, task):
    on_hub = [await client.hub.connection.download(task.id, file.cid) for file in task.all_files]
    return [data.decode() for data in on_hub] + kept(home, "report.txt")


@pytest.mark.parametrize(
    ("owner", "name", "error", "saying"),
    [
        (Attachments, "_describe_all", MemoryError(), "MemoryError"),
        (Attachments, "_read", OSError(errno.EMFILE, "Too many open files"), "ulimit -n"),
        (LiveOutput, "final_steps", KeyError("a bug"), "KeyError"),
        (Notary, "receipt", MemoryError(), "MemoryError"),
    ],
    ids=["memory", "descriptors", "bug", "signing"],
)
async def test_a_fault_after_the_agent_ends_the_task_and_keeps_its_work(
    client, home, monkeypatch, owner, name, error, saying
):
    await client.create_node(alias="agent", runtime="command", command=REPORT)
    fail(monkeypatch, owner, name, error)
    task = await answer(client, "agent", "the answer")
    reason = "storage_failed" if isinstance(error, OSError) else "internal"
    assert (task.state, task.reason, task.partial_output) == ("failed", reason, "the answer")
    assert saying in task.detail and "Traceback" in await client.hub.node_logs("agent", 100)
    assert (await answer(client, "agent", "next")).result == "next"
    assert await drafts(client, home, task) == ["draft\n"]


async def test_a_result_that_the_journal_refuses_still_arrives(client, monkeypatch):
    await client.create_node(alias="agent", runtime="echo")
    fail(monkeypatch, Journal, "record", MemoryError())
    assert (await answer(client, "agent", "hello")).result == "hello"


async def test_no_agent_starts_unless_the_journal_has_its_attempt(client, project, monkeypatch):
    await client.create_node(alias="agent", runtime="command", command=["tee", "-a", "ran"])
    fail(monkeypatch, Journal, "begin", AnetError(Reason.STORAGE_FAILED, "The journal is full."))
    task = await answer(client, "agent", "one")
    assert (task.reason, task.detail) == ("storage_failed", "The journal is full.")
    assert (await answer(client, "agent", "two")).result == (project / "ran").read_text() == "two"


@pytest.mark.parametrize(
    "error",
    [AnetError(Reason.INTERNAL, "A bug."), AnetError(Reason.TOO_LARGE, "Too big."), OSError()],
)
async def test_an_outcome_that_the_hub_never_takes_is_kept_and_holds_up_nothing(
    client, home, monkeypatch, error
):
    monkeypatch.setattr(outcome_reporter, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr("hub.support.backoff.Backoff.next_delay", lambda _: 0.01)
    await client.create_node(alias="agent", runtime="command", command=REPORT)
    finish = LocalLink.finish

    async def choke(link, outcome):
        if "poison" in (outcome.result or outcome.partial_output or ""):
            raise error
        await finish(link, outcome)

    monkeypatch.setattr(LocalLink, "finish", choke)
    bad, good = await send(client.hub, "agent", "poison"), await send(client.hub, "agent", "fine")
    assert (await ended(client, good)).result == "fine"
    assert (await ended(client, bad)).detail.endswith(KEPT)
    assert (kept(home, "result.txt"), kept(home, "report.txt")) == (["poison"], ["draft\n"])
    assert str(home.work) in (await client.daemon.status())["nodes"][0]["unsent"]


async def test_a_crash_just_after_a_report_leaves_nothing_called_unsent(home, monkeypatch):
    machine = await Machine(home, port=0).start()
    try:
        await machine.client.create_node(alias="agent", runtime="command", command=REPORT)
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "forget", lambda *_: None)  # A crash comes before its write.
            task = await answer(machine.client, "agent", "hello")
            await machine.stop()
        client = (await machine.start()).client
        assert (await answer(client, "agent", "next")).result == "next"
        assert (await client.daemon.status())["nodes"][0]["unsent"] is None
        assert await drafts(client, home, await client.hub.task(task.id)) == ["draft\n"]
    finally:
        await machine.stop()


async def test_a_hub_that_is_full_is_waited_for(client, home, monkeypatch):
    monkeypatch.setattr(outcome_reporter, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr("hub.support.backoff.Backoff.next_delay", lambda _: 0.01)
    await client.create_node(alias="agent", runtime="command", command=REPORT)
    fail(monkeypatch, LocalLink, "finish", AnetError(Reason.STORAGE_FAILED, "Full."), times=10)
    assert (await answer(client, "agent", "hello")).result == "hello"
    assert kept(home, "*") == []


async def test_a_runtime_that_does_not_stop_is_left_behind(client, monkeypatch):
    monkeypatch.setattr(run, "LAST_CALL_SECONDS", 0.05)
    let_go = asyncio.Event()

    async def stubborn(runtime, turn):
        while not let_go.is_set():
            with contextlib.suppress(asyncio.CancelledError):
                await let_go.wait()
        return ""

    monkeypatch.setattr(Echo, "run", stubborn)
    await client.create_node(alias="agent", runtime="echo", turn_timeout=0.05)
    try:
        assert (await answer(client, "agent")).reason == "timeout"
        assert "does not stop" in await client.hub.node_logs("agent", 100)

        async def idle():
            return (await client.hub.node("agent")).status == "idle"

        await eventually(idle)
    finally:
        let_go.set()


async def test_a_runtime_that_calls_exit_ends_only_its_task(client, monkeypatch):
    await client.create_node(alias="agent", runtime="echo")
    fail(monkeypatch, Echo, "run", SystemExit(1))
    assert (await answer(client, "agent")).reason == "internal"
    assert (await answer(client, "agent", "next")).result == "next"
