"""Pictures of every screen. `pytest tests/anet_tui/tui --snapshot-update` redraws them.

A real hub gives new ids, times and paths on every run, so these alone draw from fixed records.
"""

import asyncio
import contextlib
import time

import pytest

from anet_tui.client.join_line import JoinLine
from anet_tui.tui.app import ControlRoom
from node.runtimes.catalog import RUNTIMES
from tests.anet_tui.tui.market_records import MarketRecords
from tests.anet_tui.tui.records import (
    FOR_ME,
    NODES,
    NOW,
    PAUSED,
    PERMISSIONS,
    TASKS,
    TEAM,
    node,
    task,
)
from tests.anet_tui.tui.stand_in import Nothing, Records

SMALL, LARGE = (80, 24), (160, 48)


@pytest.fixture
def picture(snap_compare, home, person, monkeypatch, tmp_path):
    def compare(size, keys, landmark, source=Records, **records):
        @contextlib.asynccontextmanager
        async def connect(room):
            yield source(**records)

        async def walk(pilot):
            me = person(pilot)
            for key in keys if keys and keys[0].isdigit() else ["2", *keys]:
                await me.press(key)
                await me.see(without=["Loading…"])
            await me.see(landmark)
            # Reading the screen may have cached a dialog without what lies behind it.
            me.app.screen.refresh()
            await me.settled()

        return snap_compare(ControlRoom(home, connect=connect), terminal_size=size, run_before=walk)

    # The plugin would wait several times more, for an idle processor.
    monkeypatch.setattr("textual.pilot.wait_for_idle", lambda *_: asyncio.sleep(0))
    home.create()
    (tmp_path / "claude").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    offered = {name: RUNTIMES[name] for name in ("claude-code-cli", "openai", "command", "manual")}
    monkeypatch.setattr("anet_tui.tui.dialogs.node_form.RUNTIMES", offered)
    monkeypatch.setattr("anet_tui.tui.state.clock.now", lambda: NOW)
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "UTC")
        time.tzset()
        yield compare
    time.tzset()


both_sizes = pytest.mark.parametrize(
    "size", [SMALL, pytest.param(LARGE, marks=pytest.mark.slow)], ids=["80x24", "160x48"]
)


@both_sizes
def test_welcome(picture, size):
    assert picture(size, "", "Found on PATH", nodes=[])


@both_sizes
def test_nodes(picture, size):
    assert picture(size, "jj", "ruff is not on PATH")


@both_sizes
def test_tasks(picture, size):
    assert picture(size, "3jj", "One real fault")


@both_sizes
def test_messages(picture, size):
    assert picture(size, "4", "sent 09:29:00")


@both_sizes
def test_chat(picture, size):
    assert picture(size, "5", "Edit src/auth.py")


@both_sizes
def test_servers(picture, size):
    assert picture(size, ["s", "tab"], "····")


@both_sizes
@pytest.mark.parametrize(
    "view", ["members", "invites", "tokens", "audit", "networks", "gateway", "accounts"]
)
def test_admin(picture, size, view):
    landmarks = {
        "members": "Joined",
        "invites": "Made",
        "tokens": "Last used",
        "audit": "192.0.2.7",
        "networks": "Content",
        "gateway": "--bind",
        "accounts": "Stored",
    }
    assert picture(size, ["9", *["tab"] * list(landmarks).index(view)], landmarks[view])


def test_invite_line(picture, monkeypatch):
    async def invite(client, new, url):
        code, pin = "mch_" + "5f3a" * 8, "c0de" * 16
        line = f"anet join https://192.0.2.7:9200 {code} --fingerprint {pin}"
        return JoinLine(line, code, url, pin, None)

    monkeypatch.setattr("anet_tui.client.join_line.invite", invite)
    assert picture(SMALL, ["9", "n", "enter", "enter"], "anet join")


BUSY = {
    "nodes": [*NODES, node("desk", "manual", "idle", queued=1)],
    "tasks": [*FOR_ME, *TEAM],
    "permissions": PERMISSIONS,
}


@both_sizes
@pytest.mark.parametrize("case", ["command", "edit", "held", "question", "by_hand"])
def test_approvals(picture, size, case):
    landmarks = {
        "command": "│ pytest -x",
        "edit": "--- a/src",
        "held": "│ Upgrade",
        "question": "│ Simplified",
        "by_hand": "│ May we",
    }
    assert picture(size, "w" + "j" * list(landmarks).index(case), landmarks[case], **BUSY)


@both_sizes
def test_rules(picture, size):
    assert picture(size, ["6", "tab"], "trusted", **BUSY)


@pytest.mark.parametrize(
    ("keys", "landmark"),
    [("wA", "Pattern"), ("wjjA", "Always trust"), ("wjjja", "Your answer")],
    ids=["always", "trust", "answer"],
)
def test_answering(picture, keys, landmark):
    assert picture(SMALL, keys, landmark, **BUSY)


@both_sizes
def test_balances(picture, size):
    assert picture(size, "7", "Spent in 14 days", MarketRecords)


@both_sizes
@pytest.mark.parametrize("view", ["ledger", "payees"])
def test_credit(picture, size, view):
    tabs, landmark = {"ledger": (1, "Receipt"), "payees": (2, "MAY PAY")}[view]
    assert picture(size, ["7", *["tab"] * tabs], landmark, MarketRecords)


@pytest.mark.parametrize(
    ("keys", "landmark"),
    [("7l", "Limits of coder"), ("wa", "is in the way")],
    ids=["limits", "paying"],
)
def test_payments(picture, keys, landmark):
    assert picture(SMALL, keys, landmark, MarketRecords)


@both_sizes
def test_task_tree(picture, size):
    assert picture(size, "3", "Edit src/auth.py", tasks=TEAM)


@both_sizes
def test_node_cost(picture, size):
    assert picture(size, "", "Today     $1.82")


@both_sizes
def test_schedules(picture, size):
    assert picture(size, ["3", "tab"], "Task ──")


def test_schedule_form(picture):
    assert picture(SMALL, ["3", "tab", "n", "enter"], "Time zone")


@pytest.mark.parametrize(
    ("keys", "landmark"),
    [("", "tries again now"), ("3", "which is paused"), ("1", "Paused ·"), ("P", "Resume all")],
    ids=["nodes", "tasks", "overview", "all"],
)
def test_paused(picture, monkeypatch, keys, landmark):
    # The passing notice goes by the real clock.
    monkeypatch.setattr(
        "anet_tui.tui.shell.main_screen.MainScreen._tell_of_new_pauses", lambda room: None
    )
    assert picture(SMALL, keys, landmark, **PAUSED)


def test_text_that_waits(picture):
    later = task("8a4b02d3", "coder", "Then update the docs", "queued", 5)
    assert picture(SMALL, "5", "ctrl+t stops", tasks=[later, TASKS[0]])


def test_failed_task_in_the_light_theme(picture):
    assert picture(SMALL, [*"T3jjj", "enter"], "Timeline")


def test_node_form(picture):
    assert picture(SMALL, ["enter"], "Environment", nodes=[])


def test_task_form(picture):
    assert picture(SMALL, "n", "What should it do?")


def test_confirmation(picture):
    assert picture(SMALL, "d", "destroys its key")


def test_help(picture):
    assert picture(SMALL, "?", "Chat with the node")


def test_palette(picture):
    assert picture(SMALL, ":", "Go to Tasks")


@both_sizes
def test_overview(picture, size):
    def with_own_ids(task):
        sender = "me" if task.sender == "admin" else task.sender
        return task.model_copy(update={"node_aid": task.node, "sender_id": sender})

    tasks = [with_own_ids(task) for task in BUSY["tasks"]]
    assert picture(size, "1", "4.1 GB of disk", **BUSY | {"tasks": tasks})


EMPTY = {
    "overview": ("1", "Nothing has happened yet"),
    "tasks": ("3", "No tasks yet"),
    "schedules": ("3 tab", "No schedules"),
    "gateway": ("9 shift+tab shift+tab", "Nobody is let in"),
    "messages": ("4", "No messages yet"),
    "chat": ("5", "no node to talk to"),
    "waiting": ("6", "Nothing waits for you"),
    "rules": ("6 tab", "There are no rules"),
    "balances": ("7", "You have no nodes"),
    "ledger": ("7 tab", "No credit has moved"),
    "payees": ("7 tab tab", "has a payee"),
    "members": ("9", "admin (you)"),
    "invites": ("9 tab", "No invite is open"),
    "tokens": ("9 tab tab", "There are none"),
    "audit": ("9 tab tab tab", "Nothing is logged"),
    "networks": ("N", "● current"),
    "servers": ("s", "No machine has reported"),
}


@pytest.mark.slow
@both_sizes
@pytest.mark.parametrize("pane", EMPTY)
def test_empty(picture, size, pane):
    keys, landmark = EMPTY[pane]
    assert picture(size, keys.split(), landmark, Nothing)


@both_sizes
def test_side_by_side(picture, size):
    assert picture(size, "3*=ll", "One real fault")


def test_marked_and_sorted(picture):
    assert picture(SMALL, ["3", ">", ">", "g", "space", "space"], "2 marked")


def test_confirmation_for_marked_rows(picture):
    assert picture(SMALL, "3*c", "Left out")


def test_search(picture):
    assert picture(SMALL, "Fthe", "2 found")


def test_settings(picture):
    assert picture(SMALL, [",", "down", "enter", "tab", "end", "x"], "valid integer")


@pytest.mark.slow
@pytest.mark.parametrize("presses", [2, 3], ids=["16-colour", "high-contrast"])
def test_theme(picture, presses):
    assert picture(SMALL, "T" * presses + "3jj", "One real fault")


def test_no_colour(picture, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert picture(SMALL, "3jj", "One real fault")


@pytest.mark.slow
def test_very_wide(picture):
    assert picture((260, 40), "3", "Edit src/auth.py", tasks=TEAM)


def test_too_small(picture):
    assert picture((70, 16), "3", "Too small: 70x16, needs 80x24.")
