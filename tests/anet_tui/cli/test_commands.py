import json
import os
import pty
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anet_tui.formatting.safe_text import safe, safe_json
from hub.protocol import limits
from tests.support.agents import GATED, release
from tests.support.command import BIN
from tests.support.waiting import until

HOSTILE = "\x1b]52;c;aGk=\x07 [/bold] \u202e \x9b 中文\r\n"


def test_a_piped_diff_gets_its_review(running):
    running("node", "create", "审阅", "--runtime", "command", "--", "grep", "-c", "^+")
    assert running("send", "审阅", "--wait", input="+a\n-b\n+c\n") == "2\n"
    assert running("send", "echo", "Review:", "-", "--wait", input="+a") == "Review:\n\n+a"
    assert "审阅" in running("task", "ls", "--node", "审阅") and "审阅" in running("status")


@pytest.mark.slow
def test_results_are_exact_in_a_pipe_and_harmless_on_a_terminal(running):
    assert running("send", "echo", "--wait", input=HOSTILE) == HOSTILE
    (task,) = running.json("task", "ls", "--node", "echo", "--limit", 1)
    assert (task["state"], task["result"], task["reason"]) == ("completed", HOSTILE, None)
    for arguments in (["get", task["id"]], ["get", task["id"], "--json"], ["watch", task["id"]]):
        ours, theirs = pty.openpty()
        subprocess.run(
            [BIN / "anet", "task", *arguments], env=running.env, stdout=theirs, check=True
        )
        shown = os.read(ours, 65_536).decode()
        os.close(ours), os.close(theirs)
        assert "[/bold]" in shown and not set(shown) & set("\x1b\x07\u202e\x9b")


def test_waiting_watching_cancelling_retrying_and_reassigning(running):
    running("node", "create", "slow", "--runtime", "command", "--", *GATED)
    waited = running.run("send", "slow", "work", "--wait", "--timeout", 0.1, "--json")
    task_id = json.loads(waited.out)["id"]
    assert waited.returncode == 4 and task_id in waited.err
    assert running.json("task", "cancel", task_id[:8])["state"] == "canceled"
    assert "[task_ended]" in running.refusal("task", "cancel", task_id)
    running("task", "retry", task_id)
    with running.start("task", "watch", task_id) as watching:
        assert watching.stdout.read(len("started ")) == "started "
        until(lambda: release(running.cwd))
        assert watching.stdout.read() == "work" and watching.wait() == 0
    assert running("task", "get", task_id, "--result") == "started work"

    running("node", "stop", "slow")
    queued = running.run("send", "slow", "more")
    assert "anet node start slow" in queued.err
    running("task", "reassign", queued.out.strip(), "echo")
    assert running("task", "watch", queued.out.strip()) == "more"


def test_a_failed_task_exits_1_with_its_cause_and_no_result(running):
    running("node", "create", "bad", "--runtime", "command", "--", "sh", "-c", "echo x; exit 3")
    assert "status 3" in running.refusal("send", "bad", "work", "--wait")
    assert "started" in running("logs", "bad")
    assert "[tty_required]" in running.refusal("node", "rm", "bad")
    running("node", "rm", "bad", "--yes")
    assert "bad" not in [node["alias"] for node in running.json("node", "ls")]


def test_resending_and_following_up(running):
    first = running.json("send", "echo", "once", "--message-id", "m1")
    assert running("send", "echo", "once", "--message-id", "m1").strip() == first["id"]
    follow_up = running.json("send", "echo", "again", "--continue", first["id"], "--wait")
    assert (follow_up["context_id"], follow_up["result"]) == (first["context_id"], "again")


def test_messages_and_broadcasts(running):
    running("message", "echo", "你好")
    assert running.json("messages")[0]["text"] == "你好"
    reached = {task["node"] for task in running.json("broadcast", "all", "--ttl", 60)["tasks"]}
    assert reached == {node["alias"] for node in running.json("node", "ls")}


@pytest.mark.parametrize(
    ("arguments", "piped", "saying"),
    [
        (["send", "nobody", "x"], b"", "`anet node ls` lists them"),
        (["send", "echo"], b"x" * (limits.TEXT_BYTES + 1), "limit of 1 MiB"),
        (["send", "echo"], b"ok\n\xff", "Line 2 of the input is not UTF-8"),
        (["send", "echo"], b"\n", "empty"),
        (["send", "echo", "\udcff"], b"", "UTF-8"),
        (["task", "get", "../../x"], b"", "no task"),
        (["node", "stop", "\udcff"], b"", "UTF-8"),
        (["node", "create", "../x", "--runtime", "echo"], b"", "cannot name a node"),
    ],
    ids=range(8),
)
def test_bad_input_gets_one_sentence(running, arguments, piped, saying):
    assert saying in running.refusal(*arguments, input=piped)


def test_misuse_exits_2_and_a_typo_gets_a_suggestion(running):
    assert running.run("send", "echo", "x", "--timeout", 1).returncode == 2
    typo = running.run("stauts")
    assert typo.returncode == 2 and "status" in typo.err


@pytest.mark.parametrize(("line", "offered"), [("anet sta", "status"), ("anet send ec", "echo")])
def test_the_shell_completes_commands_and_nodes(running, line, offered):
    asked = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert running(env={"_ANET_COMPLETE": "complete_bash", **asked}).split() == [offered]


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [("status", {"pydantic", "textual", "fastapi"}), ("messages", {"textual", "fastapi"})],
)
def test_commands_load_only_what_they_need(running, command, unwanted):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules));"
        "from anet_tui.cli.main import main; main()"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, command], env=running.env)
    assert "httpx" in loaded.decode().split() and not unwanted & set(loaded.decode().split())


def test_the_control_rooms_first_frame_waits_for_no_models():
    script = "import sys, anet_tui.tui.terminal; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "anet_tui.tui.app" in loaded and not loaded & {"pydantic", "httpx"}


@given(st.text(st.characters(max_codepoint=0x2070)))
def test_filtered_text_has_no_controls_and_json_stays_exact(text):
    dangerous = {*map(chr, [*range(32), *range(0x7F, 0xA0), *range(0x202A, 0x202F)])} - {"\n", "\t"}
    assert not dangerous & set(safe(text) + safe_json(text))
    assert json.loads(safe_json(text)) == text


def test_an_empty_id_is_refused(running):
    assert "TASK is empty" in running.refusal("task", "get", "")
    assert "REQUEST is empty" in running.refusal("approvals", "deny", "")


def test_help_gives_a_flag_no_value(running):
    for command in ([], ["node", "rm"]):
        assert "<bool>" not in running(*command, "--help")


def test_a_bad_skill_is_told_what_is_wrong_and_where(running):
    add = ["skill", "add", "echo"]
    assert "up to 64 letters" in running.refusal(*add, "a b", "--", "cat")
    (running.cwd / "schema.json").write_text('{"properties": {"n": {"type": "whole"}}}')
    refused = running.refusal(*add, "n", "--schema", "schema.json", "--", "cat")
    assert "$.properties.n.type" in refused
