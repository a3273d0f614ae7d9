"""What an agent made is kept, however its run ends. The daemon has none of root's powers."""

import os
import re
import signal
from pathlib import Path

import pytest

from tests.support.agents import GATED, release, runs
from tests.support.machines import join_words
from tests.support.waiting import until

REPORT = 'echo draft > "$ANET_FILES_OUT/report.txt"'


@pytest.fixture(scope="module")
def shell(running):
    running("node", "create", "sh", "--runtime", "command", "--", "sh")
    return running


def pulled(anet, task):
    folder = anet.cwd / f"anet-{task[:8]}"
    return {
        str((anet.cwd / path).relative_to(folder)): (anet.cwd / path).read_text()
        for path in anet("pull", task).splitlines()
    }


def outcome(anet, task):
    anet.run("task", "watch", task)
    return anet.json("task", "get", task)


def test_a_read_only_tree_ends_its_task_and_is_kept(shell, tmp_path):
    script = f"""{REPORT}; cd "$ANET_FILES_OUT"; mkdir -p tree/below; echo deep > tree/below/file
        chmod 000 tree/below/file tree/below; chmod 555 tree . ..; echo said"""
    task = outcome(shell, shell("send", "sh", script).strip())
    assert (task["reason"], task["partial_output"]) == ("invalid_output", "said\n")
    assert shell("send", "sh", "echo next", "--wait") == "next\n"
    assert pulled(shell, task["id"]) == {"report.txt": "draft\n"}
    place = Path(re.search(r"kept in (\S+)", shell("status"))[1])
    assert [path.read_text() for path in place.rglob("file")] == ["deep\n"]
    shell("backup", tmp_path)


def test_files_that_their_owner_may_not_read_are_sent(shell):
    script = f'{REPORT}; chmod 000 "$ANET_FILES_OUT/report.txt" "$ANET_FILES_OUT"'
    task = outcome(shell, shell("send", "sh", script).strip())
    assert (task["state"], pulled(shell, task["id"])) == ("completed", {"report.txt": "draft\n"})


def test_a_failed_runs_files_stay_with_the_task_through_a_retry(shell):
    script = f'if [ -e tried ]; then echo final > "$ANET_FILES_OUT/report.txt"; else {REPORT}; '
    failed = shell.run("send", "sh", script + ": > tried; exit 1; fi", "--wait")
    task = re.search(r"anet pull (\w+)", failed.err)[1]
    assert "report.txt" in shell("task", "get", task)
    assert Path(shell("pull", task, "--out", "first").strip()) == Path("first/report.txt")
    shell("task", "retry", task)
    assert outcome(shell, task)["state"] == "completed"
    assert pulled(shell, task) == {"report.txt": "final\n", "@attempt-1/report.txt": "draft\n"}


@pytest.mark.slow
def test_files_outlast_a_time_out_a_cancel_and_a_crash(anet, project):
    pid, agent = anet.up(), ["sh", "-c", f"{REPORT}; echo $$ >> runs; exec sleep 99"]
    anet("node", "create", "agent", "--runtime", "command", "--", *agent)
    anet("node", "create", "brief", "--runtime", "command", "--turn-timeout", 1, "--", *agent)
    timed_out = anet("send", "brief", "go").strip()
    assert outcome(anet, timed_out)["reason"] == "timeout"
    before, canceled = len(runs(project)), anet("send", "agent", "go").strip()
    until(lambda: len(runs(project)) == before + 1)
    anet("task", "cancel", canceled)
    crashed = anet("send", "agent", "again").strip()
    until(lambda: len(runs(project)) == before + 2)
    os.kill(pid, signal.SIGKILL)
    anet.up()
    assert outcome(anet, crashed)["reason"] == "interrupted"
    for task in (timed_out, canceled, crashed):
        assert pulled(anet, task) == {"report.txt": "draft\n"}


@pytest.mark.slow
def test_a_result_for_an_earlier_hub_is_kept_and_the_new_hub_sees_none_of_it(machine):
    old, new, laptop = machine("old"), machine("new"), machine("laptop")
    old.up(), new.up()
    laptop(*join_words(old))
    laptop(
        "node", "create", "far", "--runtime", "command", "--", "sh", "-c", f"{REPORT}; {GATED[2]}"
    )
    old("send", "far", "the secret answer")
    until(lambda: runs(laptop.cwd))
    old("down")
    until(lambda: release(laptop.cwd))
    until(lambda: "completed" in (laptop.home.nodes / "far" / "node.log").read_text())
    said = laptop.run(*join_words(new), "--yes").err
    place = Path(re.search(r"kept in (\S+)", said)[1])
    assert (place / "result.txt").read_text() == "started the secret answer"
    assert (place / "files" / "report.txt").read_text() == "draft\n"
    assert str(place) in laptop("status") and str(place) in laptop.run("doctor").out
    assert not any(b"draft\n" in file.read_bytes() for file in new.home.path.rglob("hub.db*"))
