"""The real command in a real terminal, with a daemon in a process of its own."""

import base64
import re
import signal
import socket
import sys
from pathlib import Path

import pytest

from anet_tui.daemon.lock import lock_holder
from anet_tui.settings import HomeConfig, ServerConfig
from anet_tui.tui.state.saved import Memory
from tests.support.claude import CLAUDE, claude_env
from tests.support.command import BIN
from tests.support.model import Gate, ScriptedModel, Tool
from tests.support.terminal import DOWN, ENTER, ESCAPE, NEW_LINE, TAB, Terminal
from tests.support.waiting import until

CTRL_L = "\x0c"


@pytest.fixture
def tui(anet):
    def open_it(command=(BIN / "anet", "tui"), env=None, **options):
        if anet.home.path.exists():
            Memory(anet.home).keep(bookmarks={"Room": {"pane": "nodes"}})
        return Terminal(command, anet.env | (env or {}), anet.cwd, **options)

    return open_it


@pytest.fixture
def port(home):
    """Keeps a daemon that the control room starts off the usual port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    home.create()
    home.server.mkdir()
    ServerConfig(port=port).write(home)
    return port


def test_from_nothing_to_the_answer_about_a_source_file(tui, anet, port):
    source = Path(__file__).read_text()
    with tui([BIN / "anet"]) as terminal:
        terminal.see("Add your first agent")
        terminal.type("acommand", ENTER)
        terminal.see("New command node")
        terminal.type("counter", TAB, "grep -c import", ENTER)
        terminal.see("Write to counter")
        terminal.paste(source)
        terminal.type(ENTER)
        terminal.see("◆ counter", f"│ {sum('import' in line for line in source.splitlines())} ")
        [task] = anet.json("task", "ls")
        assert anet.json("task", "get", task["id"])["text"] == source

        terminal.type(TAB, "q")
        assert terminal.exit_code() == 0
    assert lock_holder(anet.home) is None


@pytest.mark.slow
def test_two_turns_with_the_real_claude(tui, anet, tmp_path):
    anet.up()
    with ScriptedModel() as model, tui() as terminal:
        gate = Gate()
        model.on("my name", "**Hello**, ", "Ada. ", gate, "Welcome.")
        env = [f"--env={k}={v}" for k, v in claude_env(model, tmp_path / "claude").items()]
        anet("node", "create", "claude", "--runtime", "claude-code-cli", *env, "--", CLAUDE)
        terminal.see("● idle")
        terminal.type(ENTER, "my name", NEW_LINE, "is Ada", ENTER)
        terminal.see("Hello, Ada.", "▶ running")
        gate.release()
        terminal.see("Hello, Ada. Welcome.", without=["▶ running"])
        terminal.type("who am I?", ENTER)
        terminal.see("You said: who am I?")
    assert model.requests[-1].said == [
        ("user", "my name\nis Ada"),
        ("assistant", "**Hello**, Ada. Welcome."),
        ("user", "who am I?"),
    ]


@pytest.mark.slow
def test_the_real_claude_asks_and_is_allowed_and_denied(tui, anet, tmp_path):
    anet.up()
    with ScriptedModel() as model, tui() as terminal:
        write = Tool("Write", file_path=str(anet.cwd / "notes.txt"), content="kept\n")
        model.on("tidy", write).then(Tool("Bash", command="rm notes.txt")).then("As you wish.")
        env = [f"--env={k}={v}" for k, v in claude_env(model, tmp_path / "claude").items()]
        anet("node", "create", "claude", "--runtime", "claude-code-cli", *env, "--", CLAUDE)
        terminal.see("● idle")
        terminal.type(ENTER, "tidy up", ENTER)
        terminal.see("1 WAITING FOR YOU", "It waits for your permission: ctrl+l")
        terminal.type(CTRL_L, ENTER)
        terminal.see("│ +kept", "that is all of it")
        terminal.type("a")
        terminal.see("│ rm notes.txt", "that is all of it")
        terminal.type("dI still need it", ENTER)
        terminal.see("Nothing waits for you.")
        terminal.type("5")
        terminal.see("✓ done", "⊘ denied", "As you wish.", " today")
    assert re.sub(rb"\x1b\][^\a\x1b]*\a", b"", terminal.output).count(b"\a") == 2, "bells"
    assert (anet.cwd / "notes.txt").read_text() == "kept\n"
    assert "I still need it" in model.requests[-1].tool_results[-1]


@pytest.mark.slow
def test_work_outlives_a_closed_terminal(tui, anet, port, gated_command, release):
    with tui() as terminal:
        terminal.see("Add your first agent")
        anet("node", "create", "slow", "--runtime", "command", "--", *gated_command)
        terminal.see("● idle")
        terminal.type("na long job", ENTER)
        terminal.see("begun: a long job")
        terminal.close()
        assert terminal.exit_code() == 128 + signal.SIGHUP
    release()
    with tui() as terminal:
        terminal.see("● idle")
        terminal.type("3")
        terminal.see("✓ completed", "finished")
        terminal.type("q")
        assert terminal.exit_code() == 0
    assert lock_holder(anet.home), "only the control room that started a daemon stops it"


@pytest.mark.slow
def test_a_closed_terminal_that_sends_no_signal_leaves_no_orphan(tui, anet):
    anet.up()
    with tui(controlling=False) as terminal:
        terminal.see("Add your first agent")
        terminal.close()
        assert terminal.exit_code() == 128 + signal.SIGHUP


@pytest.mark.slow
def test_sigterm_restores_the_terminal_and_leaves_the_daemon(tui, anet, port):
    with tui() as terminal:
        terminal.see("Add your first agent")
        terminal.process.terminate()
        assert terminal.exit_code() == 128 + signal.SIGTERM
        assert b"\x1b[?1049l" in terminal.output
    assert lock_holder(anet.home)


@pytest.mark.slow
@pytest.mark.parametrize(("choice", "stays"), [(DOWN, True), (DOWN + DOWN, False)], ids=str)
def test_quitting_asks_while_work_runs(tui, anet, port, gated_command, choice, stays):
    with tui() as terminal:
        terminal.see("Add your first agent")
        anet("node", "create", "slow", "--runtime", "command", "--", *gated_command)
        terminal.see("● idle")
        terminal.type("njob", ENTER)
        terminal.see("begun: job")
        terminal.type("q")
        terminal.see("Quit, and stop the daemon?", "1 running task")
        terminal.type(ENTER)
        terminal.see(without=["Quit, and stop"])
        terminal.type("q")
        terminal.see("Quit, and stop the daemon?")
        terminal.type(choice, ENTER)
        assert terminal.exit_code() == 0
    assert bool(lock_holder(anet.home)) == stays
    assert not stays or anet.json("status")["persistent"]


@pytest.mark.slow
def test_it_reconnects_and_leaves_a_daemon_of_anet_up_running(tui, anet, port):
    with tui() as terminal:
        terminal.see("Add your first agent")
        anet("node", "create", "parrot", "--runtime", "echo")
        terminal.see("● idle")
        anet("down")
        terminal.see("Disconnected", "out of date")
        terminal.type("5kept words", ENTER)
        terminal.see("✗ ", "kept words")
        pid = anet.up()
        terminal.see("1/1 online", without=["Disconnected"])
        terminal.type(ENTER)
        terminal.see("◆ parrot", "Write to parrot", without=["✗ "])
        terminal.type(TAB, "q")
        assert terminal.exit_code() == 0
    assert lock_holder(anet.home) == pid


@pytest.mark.slow
def test_a_stopped_daemon_can_be_started_from_the_banner(tui, anet):
    anet.up()
    with tui() as terminal:
        terminal.see("Add your first agent")
        anet("down")
        terminal.see("U start daemon")
        terminal.type("U")
        terminal.see("no nodes", without=["Disconnected"])


@pytest.mark.slow
def test_a_node_whose_agent_is_gone_says_why_and_can_be_deleted(tui, anet, tmp_path):
    agent = tmp_path / "agent"
    agent.write_text('#!/bin/sh\nrm "$0"\necho "out of luck" >&2\nexit 3\n')
    agent.chmod(0o755)
    anet.up()
    anet("node", "create", "doomed", "--runtime", "command", "--", agent)
    assert anet.run("send", "doomed", "go", "--wait").returncode == 1
    with tui(size=(160, 48)) as terminal:
        terminal.see("doomed", "out of luck")
        terminal.type("r")
        terminal.see("✗ error", "1 in error", "d to delete it")
        terminal.type("d", DOWN, ENTER)
        terminal.see("Add your first agent")
    assert anet.json("node", "ls") == []


@pytest.mark.slow
def test_no_control_sequence_of_an_agent_reaches_the_terminal_and_no_color_holds(tui, anet):
    anet.up()
    anet("node", "create", "parrot", "--runtime", "echo")
    anet("send", "parrot", "a\x1b]52;c;aGk=\x07b\x1b]0;title\x07c\u202ed", "--wait")
    with tui(env={"NO_COLOR": "1"}) as terminal:
        terminal.see("● idle")
        terminal.type("3")
        terminal.see("Result", "52;c;aGk=")
        terminal.type("5")
        terminal.see("◆ parrot")
        terminal.paste("pasted\x9b2J\u202e.")
        terminal.see("pasted")
        terminal.type(ESCAPE)
        terminal.see("q quit")
    output = terminal.output.decode()
    assert not re.search("\x1b](52|0);|[\x9b\u202e]|(aGk=|title)\x07", output)
    assert not re.search(r"\x1b\[[\d;]*[34]8;[25];", output)


@pytest.mark.slow
def test_a_paste_with_escapes_is_text_in_a_box_and_nothing_outside_one(tui, anet):
    anet.up()
    anet("node", "create", "parrot", "--runtime", "echo")
    with tui() as terminal:
        terminal.see("● idle")
        terminal.paste("\x1b[0m x\x1b[0m q")  # As keys, these stop the node and quit.
        terminal.type("5")
        terminal.see("Write to parrot")
        terminal.paste("log:\n\x1b[31mFAILED\x1b[0m test_a\nnot UTF-8: \udce9\nlast\x1b")
        terminal.see("FAILED test_a", "last")
        assert anet.json("task", "ls") == []
        terminal.type(ENTER)
        terminal.see("◆ parrot", "● idle")
    [task] = anet.json("task", "ls")
    text = anet.json("task", "get", task["id"])["text"]
    assert text == "log:\nFAILED test_a\nnot UTF-8: \ufffd\nlast\ufffd"


@pytest.mark.slow
def test_a_crash_prints_no_local_variable(tui, anet):
    anet.up()
    program = """
from anet_tui.cli.main import main
from anet_tui.tui.state.network import NetworkState
async def follow(self):
    token = self.hub.connection.token
    raise RuntimeError("on purpose")
NetworkState.follow = follow
main()
"""
    with tui([sys.executable, "-c", program]) as terminal:
        assert terminal.exit_code() == 1
    assert b"RuntimeError: on purpose" in terminal.output
    assert HomeConfig.read(anet.home).token[-12:].encode() not in terminal.output


@pytest.mark.slow
def test_a_daemon_that_cannot_start_gets_one_sentence(tui, home):
    home.create()
    home.config_file.write_text("{")
    with tui() as terminal:
        assert terminal.exit_code() == 1
    assert b"is not valid JSON" in terminal.output
    assert b"Traceback" not in terminal.output


def test_without_a_terminal_it_refuses(anet):
    assert "needs a terminal" in anet.refusal("tui")
    assert lock_holder(anet.home) is None


@pytest.mark.slow
def test_a_prompt_is_written_in_the_editor_and_its_result_read_in_the_pager(tui, anet):
    anet.up()
    anet("node", "create", "shouter", "--runtime", "command", "--", "tr", "a-z", "A-Z")
    programs = {
        "EDITOR": 'sh -c \'echo " and more" >> "$0"\'',
        "PAGER": "kill -INT $$ $PPID; cat | tee paged",
    }
    with tui(env=programs) as terminal:
        terminal.see("● idle")
        terminal.type("nbegun\x18")
        terminal.see("begun and more")
        terminal.type(ENTER)
        terminal.see("Result", "BEGUN AND MORE")
        terminal.type("y")
        terminal.see("Sent 14 characters")
        terminal.type("v")
        until(lambda: b"BEGUN AND MORE\x1b[?1049h" in terminal.output)
        terminal.type("?")
        terminal.see("Keys")
    assert b"$PAGER." not in terminal.output, "a ctrl+c is the pager's own affair"
    assert (anet.cwd / "paged").read_text() == "BEGUN AND MORE"
    assert b"\x1b]52;c;" + base64.b64encode(b"BEGUN AND MORE") in terminal.output


@pytest.mark.slow
def test_an_editor_that_fails_costs_no_text(tui, anet):
    anet.up()
    anet("node", "create", "parrot", "--runtime", "echo")
    with tui(env={"EDITOR": "no-such-editor"}) as terminal:
        terminal.see("● idle")
        terminal.type("nkept\x18")
        terminal.see("`no-such-editor` was not found", "kept")
