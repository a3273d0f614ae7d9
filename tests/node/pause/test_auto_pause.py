"""Usage limits and expired logins: which nodes wait, and for how long."""

import time

import pytest

from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.pause import notices
from node.config.models import NodeConfig
from node.pause import auto_pause
from node.pause.auto_pause import AutoPause
from node.pause.holds import login_of
from tests.support.agents import answer, ended
from tests.support.hub import send
from tests.support.model import Refuse, ScriptedModel
from tests.support.payments import offer, skill_task
from tests.support.waiting import eventually


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def create(client, model):
    def create(alias, key="shared-key"):
        settings = {"url": model.openai_url, "model": "m", "env": {"OPENAI_API_KEY": key}}
        return client.create_node(alias=alias, runtime="openai", **settings)

    return create


async def notice_for(client, *aliases):
    async def raised():
        found = notices(await client.hub.nodes())
        return found[0] if [notice.aliases for notice in found] == [list(aliases)] else None

    return await eventually(raised)


async def test_a_limit_pauses_those_who_share_the_login_and_no_others(client, create, model):
    for alias, key in [("a", "shared-key"), ("b", "shared-key"), ("c", "other-key")]:
        await create(alias, key)
    await offer(client, "b", command=["cat"])
    model.on("go", Refuse(429, "slow down", {"Retry-After": "3600"}))
    task = await send(client.hub, "a", "go")
    notice = await notice_for(client, "a", "b")
    assert notice.pause.resets_at.timestamp() == pytest.approx(time.time() + 3600, abs=60)
    assert f"{notice.pause.resets_at.astimezone():%H:%M}" in notice.text
    waiting = await send(client.hub, "b", "hello")
    assert (await answer(client, "c", "hello")).state == "completed"
    assert (await ended(client, await client.hub.send(skill_task("b")))).state == "completed"
    assert len(model.requests) == 2

    model.on("go", "Gone.")
    await client.hub.resume("b")
    assert [(await ended(client, t)).result for t in (task, waiting)] == [
        "Gone.",
        "You said: hello",
    ]


async def test_a_login_is_tried_again_under_the_same_notice(client, create, model, monkeypatch):
    monkeypatch.setattr(auto_pause, "FIRST_WAIT_SECONDS", 0.2)
    await create("a")
    model.on("go", Refuse(401, "expired"))
    task = await send(client.hub, "a", "go")
    first = await notice_for(client, "a")
    assert first.pause.cause == "login" and "OPENAI_API_KEY" in first.text
    await eventually(lambda: len(model.requests) >= 3)
    assert (await notice_for(client, "a")).pause.id == first.pause.id
    model.on("go", "Gone.")
    assert (await ended(client, task)).result == "Gone."


async def test_a_request_that_no_limit_would_cover_fails_alone(client, create, model):
    await create("a")
    model.on("big", Refuse(429, "Request too large for m on tokens per min (TPM)"))
    assert (await answer(client, "a", "big")).reason == "backend_failed"
    assert (await answer(client, "a", "small")).state == "completed"


@pytest.mark.parametrize("said", [None, -5, 1, 1e300, float("nan"), "soon"])
async def test_a_reset_time_that_cannot_be_right_is_not_believed(said):
    known = AutoPause(lambda: None)
    waits = []
    for _ in range(8):
        known.refused("task", AnetError(Reason.USAGE_LIMIT, "No.", resets_at=said), at_once=True)
        assert known.resets_at is None
        waits.append(round(known.wait.until - time.time()))
        known.try_again()
    assert waits == [15, 30, 60, 120, 240, 480, 900, 900]


@pytest.mark.parametrize(("retry_after", "wait"), [(None, 15), (5, 5), (3600, 3600)])
async def test_waits_do_not_grow_while_some_runs_get_their_answer(retry_after, wait):
    known, began = AutoPause(lambda: None), time.monotonic()
    for _ in range(12):  # As under a limit per minute: a refusal comes sooner than an answer.
        known.try_again()
        resets_at = retry_after and time.time() + retry_after
        refusal = AnetError(Reason.USAGE_LIMIT, "No.", resets_at=resets_at)
        assert not known.refused("task", refusal, at_once=True)
        known.answered(began)
    assert known.wait.pending and round(known.wait.until - time.time()) == wait
    known.close()


def test_what_makes_two_nodes_share_a_login(tmp_path):
    def login(runtime="claude-code-cli", **settings):
        return login_of(NodeConfig(runtime=runtime, workdir=tmp_path, **settings))

    key = {"ANTHROPIC_API_KEY": "one"}
    assert login() == login("claude-agent-sdk", model="opus", env={"EDITOR": "vi"})
    assert login(env=key) == login(env=key | {"HOME": "/elsewhere"})
    others = [
        login(),
        login("codex-sdk"),
        login(env=key),
        login(env={"ANTHROPIC_API_KEY": "two"}),
        login(env={"CLAUDE_CONFIG_DIR": "/work-account"}),
        login(env=key, provider="deepseek"),
        login("opencode", model="anthropic/x"),
        login("opencode", model="openai/x"),
    ]
    assert len(set(others)) == len(others)
