import json
import os
import signal
import subprocess

import pytest

from anet_tui.client.direct_hub import DirectHub
from hub.protocol.errors import Reason
from tests.support.agents import GATED, git, gone, runs
from tests.support.command import BIN
from tests.support.docs import example, run_example
from tests.support.hub import refused
from tests.support.waiting import until


@pytest.fixture
def job(running, machine):
    """Makes the shell of a CI job that may send to one node. It must leave no home behind."""
    shell = machine("ci")

    def sending_to(node):
        token = running("token", "create", "--send-to", node).strip()
        shell.env |= {"ANET_HUB": running.config["hub"], "ANET_TOKEN": token}
        return shell

    yield sending_to
    assert [path.name for path in shell.home.path.parent.iterdir()] == ["project"]


@pytest.mark.slow
def test_the_recipe_in_the_docs(running, job):
    running("node", "create", "reviewer", "--runtime", "command", "--", "grep", "^[R+]")
    token = run_example(running, example("scripts.md", "anet token create")).strip()
    ci = job("reviewer")
    (ci.cwd / "a.txt").write_text("new line\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(ci.cwd, *command)
    run_example(ci, example("scripts.md", "git show"), {"ANET_TOKEN": token})
    assert (ci.cwd / "review.md").read_text() == "Review this commit.\n+++ b/a.txt\n+new line\n"
    (task,) = running.json("task", "ls", "--node", "reviewer")
    assert (task["sender"], task["no_ask"], task["receipt_verified"]) == (
        "token:ci",
        True,
        "verified",
    )
    assert "send to reviewer" in running("token", "ls")


def test_a_senders_token_follows_its_tasks_and_opens_no_daemon(running, job):
    ci = job("echo")
    (ci.cwd / "notes.txt").write_text("attached")
    task_id = ci("send", "echo", "hello", "--attach", "notes.txt").strip()
    assert ci("task", "watch", task_id).startswith("hello")
    assert [task["id"] for task in ci.json("task", "ls")] == [task_id]
    assert (ci.cwd / ci("pull", task_id).strip()).read_text() == "attached"
    for command in (["node", "ls"], ["events"], ["token", "create", "more"]):
        assert "only sends" in ci.refusal(*command)
    at_home = {"ANET_TOKEN": ci.env["ANET_TOKEN"]}
    assert "[permission_denied]" in running.refusal("node", "stop", "echo", env=at_home)


def test_no_token_goes_to_a_hub_that_it_is_not_for(running):
    hub, token = {"ANET_HUB": running.config["hub"]}, running.as_operator
    assert "ANET_TOKEN" in running.refusal("task", "ls", env=hub)
    assert "ANET_TOKEN" in running.refusal("task", "ls", env=hub | {"ANET_TOKEN": "rtok_1"})
    assert "empty" in running.refusal("task", "ls", env=token | {"ANET_HUB": ""})
    swapped = running.refusal("task", "ls", env=token | {"ANET_HUB": token["ANET_TOKEN"]})
    assert "https://" in swapped and token["ANET_TOKEN"] not in swapped
    for command in (["status"], ["down"], ["node", "create", "x", "--runtime", "echo"]):
        assert "ANET_HUB" in running.refusal(*command, env=hub | token)
    assert "echo" in running("node", "ls", env=hub | token)


def test_plain_http_beyond_loopback_is_refused_before_any_connection():
    with refused(Reason.BAD_CONFIG, "in the clear"):
        DirectHub.at("http://hub.example:9200", "stok_1")
    assert (
        DirectHub.at("http://hub.example:9200/", plain_http=True).url == "http://hub.example:9200"
    )


def test_a_cancel_on_timeout_leaves_nothing_running(running, job):
    running("node", "create", "slow", "--runtime", "command", "--", *GATED)
    ci, options = job("slow"), ["--wait", "--cancel-on-timeout", "--timeout"]
    late = ci.run("send", "slow", "work", *options, 0.5, "--json")
    task = json.loads(late.out)
    assert (late.returncode, task["state"]) == (4, "canceled") and task["id"] in late.err
    until(lambda: all(map(gone, runs(running.cwd))))
    for number in (signal.SIGINT, signal.SIGTERM):
        before = len(runs(running.cwd))
        with ci.start("send", "slow", "work", *options, 60) as waiting:
            until(lambda before=before: len(runs(running.cwd)) > before)
            waiting.send_signal(number)
            assert waiting.wait() == 128 + number
            (line,) = waiting.stderr.readlines()
        assert "is canceled" in line
        until(lambda: all(map(gone, runs(running.cwd))))


def test_events_are_json_lines_and_ride_out_a_restart(running):
    with running.start("events", "--json") as following:
        start = json.loads(following.stdout.readline())
        assert start["kind"] == "reset"
        running("down")
        running.up()
        task_id = running("send", "echo", "after the restart").strip()
        states = []
        while "completed" not in states:
            event = json.loads(following.stdout.readline())
            if event["kind"] == "task" and "transition" in event and event["task"]["id"] == task_id:
                states.append(event["transition"]["state"])
        assert states == ["queued", "accepted", "running", "completed"]
        following.send_signal(signal.SIGINT)
        assert following.wait() == 130 and len(following.stderr.readlines()) == 1
    with running.start("events", "--after", start["id"]) as replaying:
        assert any("completed on echo: after the restart" in line for line in replaying.stdout)
        replaying.stdout.close()
        assert (replaying.wait(), replaying.stderr.read()) == (141, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["status", "task ls --json", "send echo hi --wait", "events --json", "--help"]
)
def test_a_closed_pipe_ends_a_command_quietly(running, command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [BIN / "anet", *command.split()], env=running.env, stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert done.returncode in (1, 141) and done.stderr == b""


@pytest.mark.slow
def test_one_ctrl_c_ends_a_command_that_reads_the_terminal(running):
    ours, theirs = os.openpty()
    with subprocess.Popen(
        [BIN / "anet", "send", "echo"], env=running.env, stdin=theirs, stderr=subprocess.PIPE
    ) as typing:
        assert b"Ctrl-D" in typing.stderr.readline()
        typing.send_signal(signal.SIGINT)
        assert (typing.wait(30), typing.stderr.read()) == (130, b"")
    os.close(ours), os.close(theirs)


@pytest.mark.slow
def test_a_note_starts_its_own_line_and_the_result_stays_exact(running):
    running("node", "create", "cut", "--runtime", "command", "--", "sh", "-c", "printf half; false")
    task_id = running("send", "cut", "work").strip()
    assert running.run("task", "watch", task_id).out == "half"
    assert "half\nanet: Task" in run_example(running, f"anet task watch {task_id} 2>&1 || true")


def test_schedules_from_the_command_line(running):
    add = ["schedule", "add", "echo", "tick"]
    assert "minute" in running.refusal(*add, "--cron", "61 * * * *")
    assert "time zone" in running.refusal(*add, "--cron", "@daily", "--tz", "Mars/Base")
    assert "interval" in running.refusal(*add, "--every", "1.5h")
    assert running.json("schedule", "ls") == []
    daily = running(*add, "--cron", "30 9 * * *", env={"TZ": "Asia/Tokyo"}).strip()
    assert "09:30 JST" in running("schedule", "ls") and "tick" in running("schedule", "get", daily)
    often = running(*add, "--every", "1s").strip()
    task_id = until(lambda: running.json("schedule", "get", often)["last_task_id"])
    running("schedule", "rm", often[:4])
    assert running("task", "watch", task_id) == "tick"
    assert [schedule["id"] for schedule in running.json("schedule", "ls")] == [daily]
