"""A turn of the real `claude` program, beyond what all runtimes share."""

import asyncio
import json
import os
import sys

import pytest

from hub.protocol import limits
from hub.protocol.approvals import Verdict
from hub.protocol.errors import Reason
from tests.support.agents import answer, release
from tests.support.claude import CLAUDE, CLI, DUMMY_KEY, SDK
from tests.support.hub import refused
from tests.support.model import Finish, Gate, Refuse, StreamError, Tool
from tests.support.waiting import eventually

BOTH = pytest.mark.parametrize("program", [CLI, SDK], ids=["cli", "sdk"])


@pytest.fixture
def node(claude):
    return claude()


async def cancel(run):
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run


@pytest.mark.slow
@BOTH
@pytest.mark.parametrize("text", ["/clear", "!touch x", "see @notes.txt"])
async def test_the_task_is_only_text(claude, model, program, text):
    node = claude(program)
    (node.workdir / "notes.txt").write_text("private-notes")
    assert await node.run(text) == f"You said: {text}"
    assert "private-notes" not in json.dumps(model.requests[-1].body)


@pytest.mark.slow
async def test_long_lines(node, model):
    answer = "字" * 300_000
    model.on("long", answer)
    assert await node.run("long " + "word " * 40_000) == node.output.text == answer


@pytest.mark.slow
async def test_an_answer_continued_past_the_token_limit_is_whole(node, model):
    model.on("go", "one, t", Finish("max_tokens")).then("wo, ", Finish("max_tokens")).then("three")
    assert await node.run() == node.output.text == "one, two, three"


@pytest.mark.slow
async def test_tools_are_steps_and_permission_is_denied(node, model):
    notes = node.workdir / "notes.txt"
    notes.write_text("a line of notes\n" * 500)
    script = model.on("go", "Reading.", Tool("Read", file_path=str(notes)))
    script.then(Tool("Read", file_path=str(node.workdir / "absent")))
    script.then(Tool("Bash", command="touch made " + "x" * 3000)).then("Not allowed.")

    assert await node.run() == "Not allowed."
    assert node.output.text == "Reading.\n\nNot allowed."
    read, absent, touch = node.output.steps.values()
    assert (read.title, read.status) == (f"Read {notes}", "done")
    assert "a line of notes" in read.detail
    assert read.detail.endswith("characters in all)")
    assert absent.status == "failed"
    assert touch.status == "denied"
    assert touch.title.startswith("Bash touch made")
    assert len(touch.title) == limits.STEP_CHARACTERS
    assert not (node.workdir / "made").exists()


@pytest.mark.slow
@pytest.mark.parametrize("parts", [[Refuse(403, DUMMY_KEY)], ["half", StreamError("overloaded")]])
async def test_a_model_error_is_no_output_and_shows_no_key(node, model, parts):
    model.on("", *parts)
    message = await node.failure()
    assert "API Error" in message
    assert DUMMY_KEY not in message
    assert "API Error" not in node.output.text


@pytest.mark.slow
async def test_retries_are_few_by_default(node, model):
    del node.env["CLAUDE_CODE_MAX_RETRIES"]
    model.on("go", Refuse(500))
    await node.failure()
    assert len(model.requests) == 3


@pytest.mark.slow
async def test_not_logged_in(node):
    del node.env["ANTHROPIC_API_KEY"]
    assert "run `claude` in a terminal and log in" in await node.failure(
        reason=Reason.LOGIN_EXPIRED
    )


@pytest.mark.slow
async def test_a_cancelled_turn_can_be_followed_up(node, model):
    model.on("slow", "half", Gate())
    await node.run("first")
    run = asyncio.create_task(node.run("slow"))
    await eventually(lambda: node.output.text == "half")
    await cancel(run)
    assert await node.run("again") == "You said: again"
    assert ("user", "first") in model.requests[-1].said
    assert '"slow' in json.dumps(model.requests[-1].body["messages"])


@pytest.mark.slow
async def test_a_first_turn_cut_before_anything_was_stored(node):
    run = asyncio.create_task(node.run("first"))
    await eventually(node.processes.pids)
    await cancel(run)
    assert node.conversation.id
    assert await node.run("again") == "You said: again"
    assert "Started afresh" in node.output.steps["setup-fresh-start"].title


@pytest.mark.slow
@BOTH
async def test_a_bad_argument_is_reported(claude, program):
    node = claude(program, command=[CLAUDE, "--no-such-flag"])
    assert "--no-such-flag" in await node.failure()


@pytest.mark.slow
async def test_an_expired_login(node, model):
    del node.env["ANTHROPIC_API_KEY"]
    node.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy-login"
    node.env["HTTPS_PROXY"] = model.url  # Whatever else it would ask about a login ends here.
    model.on("go", Refuse(401, "OAuth token has expired."))
    assert "run `claude` in a terminal and log in" in await node.failure(
        reason=Reason.LOGIN_EXPIRED
    )


async def test_a_missing_sdk_names_the_install_command(claude, monkeypatch):
    monkeypatch.setitem(sys.modules, "claude_agent_sdk", None)
    with refused(Reason.PROGRAM_MISSING, "pip install -e '.[claude]'"):
        claude(SDK)


@pytest.mark.slow
@BOTH
async def test_requests_wait_side_by_side_and_end_with_the_run(claude, program, model, tmp_path):
    node = claude(program)
    for name in "ab":
        (tmp_path / name).write_text("outside the working directory")
    node.owner.verdict = asyncio.Future()
    reads = [Tool("Read", file_path=str(tmp_path / name)) for name in "ab"]
    model.on("go", *reads, "Still talking.")
    run = asyncio.create_task(node.run())
    await eventually(lambda: len(node.owner.asked) == 2 and node.output.text == "Still talking.")
    assert [(use.kind, use.subjects) for use in node.owner.asked] == [("other", ["Read"])] * 2
    await cancel(run)
    assert node.owner.verdict.cancelled()
    assert [step.status for step in node.output.steps.values()] == ["failed", "failed"]


@pytest.mark.slow
@BOTH
async def test_claude_may_withdraw_a_request(claude, program, model, tmp_path):
    """It does when one of the user's hooks answers first."""
    allow = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    reply = json.dumps({"hookSpecificOutput": allow})
    hook = {"type": "command", "command": f"read _ < gate; echo '{reply}'"}
    hooks = {"hooks": {"PermissionRequest": [{"hooks": [hook]}]}}
    node = claude(program, command=[CLAUDE, f"--settings={json.dumps(hooks)}"])
    os.mkfifo(node.workdir / "gate")
    node.owner.verdict = asyncio.Future()
    end = Gate()
    model.on("go", Tool("Bash", command="touch made")).then(end, "Done.")
    run = asyncio.create_task(node.run())
    await eventually(lambda: node.owner.asked and release(node.workdir))
    await eventually(node.owner.verdict.cancelled)
    end.release()
    assert await run == "Done."


@pytest.mark.slow
async def test_a_request_too_large_to_show_is_denied(node, model):
    node.owner.verdict = Verdict(allowed=True)
    big = node.workdir / "big"
    model.on("go", Tool("Write", file_path=str(big), content="a line\n" * 150_000)).then("Oh.")
    await node.run()
    (step,) = node.output.steps.values()
    assert (step.status, node.owner.asked, big.exists()) == ("denied", [], False)
    assert "1 MiB" in step.detail


@pytest.mark.slow
async def test_dollars_are_this_runs_share_even_if_it_is_cut(node, model):
    await node.run("first")
    one_call = node.meter.usage.cost
    assert one_call > 0
    model.on("slow", Tool("Bash", command="ls")).then("half", Gate())
    run = asyncio.create_task(node.run("slow"))
    await eventually(lambda: node.output.text == "half")
    assert node.meter.usage.input_tokens == 30
    await cancel(run)
    after_cut = node.meter.usage.cost
    assert 2 * one_call <= round(after_cut, 9) + 1e-9 < 3 * one_call
    await node.run("third")
    assert node.meter.usage.cost == pytest.approx(after_cut + one_call)


@pytest.mark.slow
async def test_a_subagents_calls_count(claude, model):
    node = claude(max_turns=2)
    model.on("outer", Tool("Agent", description="look", prompt="inner")).then("Done.")
    model.on("inner", Tool("Bash", command="ls")).then("Seen.")
    assert await node.run("outer") == node.output.text == "Done."
    assert node.meter.usage.input_tokens == 40
    assert node.caps_reached


@pytest.mark.slow
@pytest.mark.parametrize("name", ["another-vendors-model", "claude-from-the-future"])
async def test_no_dollars_are_guessed(claude, name):
    node = claude(model=name)
    await node.run()
    assert (node.meter.usage.tokens, node.meter.usage.cost) == (15, None)


@pytest.mark.slow
async def test_the_dollar_cap_stops_work_but_keeps_a_finished_answer(client, model, tmp_path):
    settings = CLI.settings(model, tmp_path / "agent-home")
    await client.create_node(alias="agent", max_cost=0.00001, **settings)
    model.on("loop", Tool("Bash", command="ls")).then(Gate())
    stopped = await answer(client, "agent", "loop")
    assert (stopped.reason, len(model.requests)) == ("cap_reached", 1)
    assert "max_cost" in stopped.detail
    assert stopped.cost > 0.00001

    finished = await answer(client, "agent", "short", continues=stopped.id)
    assert (finished.state, finished.result) == ("completed", "You said: short")
    assert finished.cost == pytest.approx(stopped.cost)
