"""Every command, from a deleted folder, with closed streams, and cut by a signal."""

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.command import BIN, UNPRIVILEGED
from tests.support.waiting import PATIENCE, until

GONE = "The current folder has been deleted"


def start(anet, script, *arguments, **options):
    """`script` is a line of shell in which "$@" is the command."""
    command = [*UNPRIVILEGED, "sh", "-c", script, "sh", BIN / "anet", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=anet.env, text=True, **{"cwd": anet.cwd} | pipes | options)


def run(anet, script, *arguments, **options):
    with start(anet, script, *arguments, **options) as process:
        out, err = process.communicate(timeout=90)
    return process.returncode, out, err


def from_deleted_folder(anet, *arguments, launch=run):
    return launch(anet, 'rmdir "$PWD"; exec "$@"', *arguments, cwd=tempfile.mkdtemp(dir=anet.cwd))


@contextlib.contextmanager
def pipe_without_reader():
    reader, writer = os.pipe()
    os.close(reader)
    try:
        yield writer
    finally:
        os.close(writer)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["node create lost --runtime command -- sh", "backup b.tar", "project up"]
)
def test_a_command_that_needs_the_deleted_folder_says_so(running, command):
    code, out, err = from_deleted_folder(running, *command.split())
    assert (code, out, len(err.splitlines())) == (1, "", 1) and GONE in err, err


@pytest.mark.slow
def test_a_command_that_does_not_need_the_deleted_folder_works(running, tmp_path):
    create = ["node", "create", "found", "--runtime", "command", "--workdir", tmp_path, "--", "pwd"]
    for command in (create, ["backup", tmp_path / "b.tar"]):
        code, _, err = from_deleted_folder(running, *command)
        assert code == 0, err
    _, out, _ = from_deleted_folder(running, "send", "found", "where?", "--wait")
    assert out.strip() == str(tmp_path.resolve())


@pytest.mark.slow
def test_a_daemon_lets_go_of_the_folder_that_it_was_started_from(anet):
    with from_deleted_folder(anet, "up", "--foreground", "--port", 0, launch=start) as daemon:
        try:
            assert "anet is up" in daemon.stderr.readline()
            anet("node", "create", "here", "--runtime", "command", "--", "pwd")
            assert anet("send", "here", "where?", "--wait").strip() == str(anet.cwd.resolve())
            assert psutil.Process(daemon.pid).cwd() == "/"
        finally:
            daemon.terminate()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["doctor", "--help", "node ls --json"])
def test_a_closed_pipe_ends_a_command_in_silence(running, command):
    with pipe_without_reader() as pipe:
        assert run(running, 'exec "$@"', *command.split(), stdout=pipe) == (141, None, "")


@pytest.mark.slow
def test_doctor_is_silent_wherever_its_reader_stops(running):
    for lines in (2, 3, 4):
        assert run(running, f'"$@" | head -{lines}', "doctor")[2] == ""


@pytest.mark.slow
@pytest.mark.parametrize(("command", "code"), [("task get 0000", 1), ("task nonsense", 2)])
def test_a_closed_stderr_leaves_the_exit_code_as_it_is(running, command, code):
    with pipe_without_reader() as pipe:
        assert run(running, 'exec "$@"', *command.split(), stderr=pipe) == (code, "", None)


def test_streams_that_were_never_open_are_like_empty_ones(running):
    assert run(running, 'exec "$@" <&- >&- 2>&-', "send", "echo", "unseen")[0] == 0
    assert running.json("task", "ls")[0]["text"] == "unseen"


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_stdout_is_one_sentence(running):
    code, _, err = run(running, 'exec "$@" >/dev/full', "node", "ls")
    assert (code, len(err.splitlines())) == (1, 1) and "No space left" in err


@pytest.mark.slow
def test_a_signal_ends_a_command_that_waits_for_stdin(running):
    with start(running, 'exec "$@"', "send", "echo", stdin=subprocess.PIPE) as sending:
        sending.stdin.write("x" * 500_000)  # More than a pipe holds, so it is reading by now.
        sending.stdin.flush()
        sending.terminate()
        assert (sending.wait(PATIENCE), sending.stderr.read()) == (143, "")


@pytest.mark.slow
def test_a_signal_ends_a_command_whose_reader_has_stalled(running):
    task = running("send", "echo", input="x" * 500_000).strip()
    until(lambda: running.json("task", "get", task)["result"])
    with running.start("task", "get", task, "--result") as printing:
        printing.stdout.read(1)
        printing.terminate()
        assert (printing.wait(PATIENCE), printing.stderr.read()) == (143, "")


async def cut_in_mid_request(running, ci, command, number, answered):
    """Signals a command once the hub has acted on its POST, with the answer still held back."""
    port = urlsplit(running.config["hub"]).port
    posted, acted, released = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def copy(reader, writer, answers):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65_536):
                if data.startswith(b"POST"):
                    posted.set()
                if answers and posted.is_set():
                    acted.set()
                    await released.wait()
                writer.write(data)

    async def relay(reader, writer):
        hub_reader, hub_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, hub_writer, False), copy(hub_reader, writer, True))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        ci.env |= running.as_operator
        ci.env["ANET_HUB"] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with ci.start(*command) as process:
            await asyncio.wait_for(acted.wait(), PATIENCE)
            process.send_signal(number)
            if answered:
                released.set()
            out, err = await asyncio.to_thread(process.communicate, timeout=PATIENCE)
            released.set()
    assert process.returncode == 128 + number, err
    return out + err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
async def test_a_send_that_a_signal_meets_finishes_and_names_its_task(running, machine, number):
    command = ["send", "echo", f"cut by {number}", "--wait"]
    said = await cut_in_mid_request(running, machine("ci"), command, number, answered=True)
    assert running.json("task", "ls")[0]["id"] in said


@pytest.mark.slow
async def test_a_change_that_is_not_answered_in_time_is_said_to_be_in_doubt(running, machine):
    running("node", "create", "desk", "--runtime", "manual")
    ci, term = machine("ci"), signal.SIGTERM
    said = await cut_in_mid_request(running, ci, ["send", "desk", "hello"], term, answered=False)
    (task,) = running.json("task", "ls", "--node", "desk")
    assert f"--message-id {task['message_id']}" in said and len(said.splitlines()) == 1
    said = await cut_in_mid_request(running, ci, ["task", "cancel", task["id"]], term, False)
    assert "It may still take effect" in said and len(said.splitlines()) == 1


def test_a_bad_choice_is_refused_in_plain_words(anet):
    done = anet.run("task", "ls", "--state", "bogus")
    assert done.returncode == 2 and "'--state': 'bogus' is not one of" in done.err, done.err
