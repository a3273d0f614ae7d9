"""`anet task cancel` and `retry` with several ids, or with a selection."""

import json

import pytest

from tests.support.command import BIN
from tests.support.terminal import Terminal


def backlog(anet, node, count):
    anet("node", "create", node, "--runtime", "echo")
    anet("node", "stop", node)
    return [anet("send", node, f"job {number}").strip() for number in range(count)]


def test_several_ids_are_each_done_or_refused(running):
    first, second = backlog(running, "named", 2)
    assert running.json("task", "cancel", first)["state"] == "canceled", "one id gives the task"
    done = running.run("task", "cancel", first, second[:8], "--json")
    result = json.loads(done.out)
    assert [task["id"] for task in result["done"]] == [second]
    assert [(task["id"], task["reason"]) for task in result["refused"]] == [(first, "task_ended")]
    assert done.returncode == 1 and done.err.startswith("Canceled 1 of 2 tasks.\n")
    assert first[:8] in done.err and done.err.endswith("[task_ended]\n")
    assert running.run("task", "retry", first, second).err == "Retried 2 tasks.\n"


@pytest.mark.slow
def test_a_selection_asks_with_the_count_and_spares_what_comes_later(running):
    backlog(running, "swamped", 2)
    cancel = ["task", "cancel", "--node", "swamped", "--state", "queued"]
    assert "2 tasks" in (said := running.refusal(*cancel)) and "[tty_required]" in said
    with Terminal([BIN / "anet", *cancel], running.env, running.cwd) as terminal:
        terminal.see("Cancel 2 tasks on swamped (2 queued)?")
        late = running("send", "swamped", "late").strip()
        terminal.type("y\n")
        terminal.see("Canceled 2 tasks.")
        assert terminal.exit_code() == 0
    assert [task["id"] for task in running.json(*cancel, "--yes")["done"]] == [late]
    assert running.json(*cancel) == {"done": [], "refused": []}


def test_no_tasks_or_both_forms_are_wrong_usage(running):
    assert running.run("task", "cancel", "--yes").returncode == 2
    assert running.run("task", "retry", "abcd", "--node", "echo").returncode == 2
    assert "[invalid_input]" in running.refusal("task", "cancel", "--node", "", "--yes")
