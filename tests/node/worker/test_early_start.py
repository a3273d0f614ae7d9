"""Codex's program starts while its task's claim is on its way."""

import asyncio

import pytest

from hub.api.local_link import LocalLink
from hub.protocol.errors import AnetError, Reason
from tests.support.agents import gone
from tests.support.codex import CODEX
from tests.support.hub import send
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
async def waiting(daemon, client, model, tmp_path, monkeypatch):
    """A task whose claim is held up, its agent's pid, and what lets the claim go on or fail."""
    await client.create_node(alias="coder", **CODEX.settings(model, tmp_path / "agent-home"))
    verdicts, start = [asyncio.Future()], LocalLink.start

    async def held_up(link, claim):
        if verdicts:
            await verdicts.pop()
        await start(link, claim)

    monkeypatch.setattr(LocalLink, "start", held_up)
    verdict, task = verdicts[0], await send(client.hub, "coder", "hello")
    (pid,) = await eventually(daemon.fleet.find("coder").node.processes.pids)
    return task, pid, verdict


async def test_a_task_canceled_meanwhile_never_reaches_the_model(client, model, waiting):
    task, pid, verdict = waiting
    await client.hub.cancel(task.id)
    verdict.set_result(None)
    await eventually(lambda: gone(pid))
    assert model.requests == []


async def test_after_a_claim_that_was_lost_the_task_runs_once(client, model, waiting):
    task, pid, verdict = waiting
    verdict.set_exception(AnetError(Reason.HUB_UNREACHABLE, "The hub does not answer."))
    assert (await client.hub.result(task.id, 30)).result == "You said: hello"
    assert gone(pid) and len(model.requests) == 1


async def test_a_node_paused_meanwhile_keeps_the_task_for_later(daemon, client, model, waiting):
    task, pid, verdict = waiting
    await client.hub.pause("coder")
    await eventually(lambda: daemon.fleet.find("coder").node.holds.everything)
    verdict.set_result(None)
    await eventually(lambda: gone(pid))
    assert model.requests == []
    await client.hub.resume("coder")
    assert "hello" in (await client.hub.result(task.id, 30)).result
