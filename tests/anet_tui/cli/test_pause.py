"""`anet pause`, `resume`, `task continue` and `send --interrupt`, as a person types them."""

import os
import re
import signal

import pytest

from tests.support.agents import GATED, release, runs
from tests.support.machines import join_words
from tests.support.model import Refuse, ScriptedModel
from tests.support.waiting import until


def test_a_waiting_send_rides_out_a_pause(anet, project):
    anet.up()
    anet("node", "create", "agent", "--runtime", "command", "--", *GATED)
    waiter = anet.start("send", "agent", "the end", "--wait")
    until(lambda: runs(project))
    assert "agent has 1 run frozen in place" in anet.run("pause", "--all").err
    assert "agent: paused; tasks wait for `anet resume agent`" in waiter.stderr.readline()
    assert "paused" in anet("status") and "agent (paused)" in anet("task", "ls")
    assert waiter.poll() is None and len(runs(project)) == 1
    anet("resume", "agent")
    until(lambda: release(project))
    assert waiter.communicate(timeout=30)[0] == "started the end"


def test_a_waiting_send_rides_out_a_broken_node_and_a_restart(anet, project):
    anet.up()
    (project / "work").mkdir()
    anet("node", "create", "agent", "--runtime", "command", "--workdir", "work", "--", "cat")
    (project / "work").rmdir()
    waiter = anet.start("send", "agent", "hello", "--wait")
    assert "agent cannot work, so the task waits" in waiter.stderr.readline()
    assert "is not a folder" in anet("status")
    (project / "work").mkdir()
    anet("restart")
    assert waiter.communicate(timeout=30)[0] == "hello"


@pytest.mark.slow
def test_a_node_whose_folder_is_gone_at_the_start_goes_on_once_it_is_back(anet, project):
    anet.up()
    (project / "work").mkdir()
    anet("node", "create", "agent", "--runtime", "command", "--workdir", "work", "--", "cat")
    (project / "work").rmdir()
    assert anet.run("restart").err.count("is not a folder") == 1
    waited = anet.run("send", "agent", "hello", "--wait", "--timeout", "1.5")
    assert waited.err.count("cannot work") == 1
    (project / "work").mkdir()
    (task,) = anet.json("task", "ls")
    assert anet("task", "watch", task["id"], "--timeout", "20") == "hello"
    until(lambda: anet.json("node", "ls")[0]["status"] == "idle")


def test_a_program_that_would_start_over_is_not_said_to_go_on(running):
    running(
        "node", "create", "slow", "--runtime", "command", "--turn-timeout", "1", "--", "sleep", "60"
    )
    assert "was stopped; retry it" in running.run("send", "slow", "long", "--wait").err
    (task,) = running.json("task", "ls", "--node", "slow")
    assert "Any other runtime starts over" in running("task", "get", task["id"])


def test_a_list_that_is_sorted_by_time_shows_it(running):
    running("send", "echo", "hello", "--wait")
    headings, row = running("task", "ls", "--sort", "time", "-n", "1").splitlines()
    assert re.fullmatch(r"[\d.]+s", row[headings.index("TIME") :].split()[0])
    assert "COST" in running("task", "ls", "--sort", "cost")


def test_a_waiting_send_says_when_the_limit_resets(running):
    with ScriptedModel() as model:
        running(
            "node", "create", "m", "--runtime", "openai", "--model", "m", "--url", model.openai_url
        )
        model.on("go", Refuse(429, "slow down", {"Retry-After": "3600"}))
        waiter = running.start("send", "m", "go", "--wait")
        assert "slow down" in (said := waiter.stderr.readline()) and "It resets at" in said
        assert running("status").count("It resets at") == 1
        model.on("go", "Gone.")
        running("resume", "m")
        assert waiter.communicate(timeout=30)[0] == "Gone."


def test_text_sent_during_a_run_waits_visibly_or_interrupts(running):
    running("node", "create", "agent", "--runtime", "command", "--", *GATED)
    assert "nothing was sent" in running.refusal("send", "agent", "stop", "--interrupt")
    first = running("send", "agent", "long").strip()
    until(lambda: runs(running.cwd))
    patient = running.run("send", "agent", "later", "--continue", first)
    assert f"It waits for task {first[:8]}" in patient.err
    urgent = running("send", "agent", "now", "--interrupt").strip()
    until(lambda: len(runs(running.cwd)) == 2)
    states = [running.json("task", "get", t)["state"] for t in (first, urgent, patient.out.strip())]
    assert states == ["canceled", "running", "queued"]
    assert "anet task continue" in running("task", "get", first)
    assert running.json("task", "continue", first)["partial_output"] == "started "


def test_pause_wants_one_node_or_all(running):
    assert running.run("pause").returncode == running.run("resume", "echo", "--all").returncode == 2
    assert "no node called 'nobody'" in running.refusal("pause", "nobody")


@pytest.mark.slow
def test_a_machine_out_of_reach(machine):
    here, there = machine("here"), machine("there")
    here.up()
    here("node", "create", "echo", "--runtime", "echo")
    there(*join_words(here))
    there("node", "create", "far", "--runtime", "command", "--", *GATED)
    assert "`ssh -t " in (line := here.refusal("attach", "far")) and "'anet attach far'`" in line
    task = here("send", "far", "work").strip()
    until(lambda: runs(there.cwd))
    os.kill(there.json("status")["pid"], signal.SIGKILL)
    until(lambda: here.json("task", "get", task)["node_unreachable"])
    assert "far is unreachable; it is paused as it reconnects" in here.run("pause", "far").err
    assert "may still be running there" in here.run("task", "reassign", task, "echo").err
