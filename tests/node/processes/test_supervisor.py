import asyncio
import contextlib
import os
import subprocess
import sys

import psutil
import pytest
import uvloop

from node.processes import tree
from node.processes.supervisor import Supervisor
from tests.support.waiting import eventually, until

ENV = {"PATH": os.defpath}

# Prints its pid and those of four descendants, each of which only one of our means can find.
FAMILY = """
import os, signal, subprocess, sys
def start(orphan, **options):
    if not orphan or not os.fork():
        print(subprocess.Popen(["sleep", "600"], **options).pid, end=" ", flush=True)
        if orphan:
            os._exit(0)
    else:
        os.wait()
if "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
bare = {"PATH": os.defpath}
start(False)
start(False, start_new_session=True, env=bare)
start(True, start_new_session=True)
start(True, process_group=0, env=bare)
print(os.getpid(), flush=True)
signal.pause()
"""

# A daemon in miniature: runs its arguments as an agent, and passes on what that prints.
DAEMON = """
import os, sys, pathlib, uvloop
from node.processes.supervisor import Supervisor
async def main(home, *command):
    async with Supervisor(pathlib.Path(home)) as supervisor:
        async with supervisor.for_node("n").spawn(
            command, workdir=home, env={"PATH": os.defpath}, on_stderr=lambda b: os.write(2, b)
        ) as agent:
            await agent.stdout.forward(lambda data: os.write(1, data))
uvloop.run(main(*sys.argv[1:]))
"""


def family(*options):
    return [sys.executable, "-c", FAMILY, *options]


def daemon_command(home, command):
    home.mkdir(exist_ok=True)
    return [sys.executable, "-c", DAEMON, str(home), *command]


def living(processes):
    alive = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def guardians(pid):
    found = []
    for child in living(psutil.Process(pid).children()):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "node.processes.guardian" in child.cmdline():
                found.append(child)
    return found


def spawn(processes, command):
    return processes.spawn(command, workdir="/", env=ENV, on_stderr=print)


async def announced(agent):
    line = b""
    while not line.endswith(b"\n"):
        data = await agent.stdout.read()
        assert data
        line += data
    return [psutil.Process(int(pid)) for pid in line.split()]


async def start(processes, command):
    """A run that goes on until cancelled, and the processes that it announced."""
    members = []

    async def run():
        async with spawn(processes, command) as agent:
            members.extend(await announced(agent))
            await agent.wait()

    task = asyncio.create_task(run())
    await eventually(lambda: members)
    return task, members


async def cancel(run):
    """Again and again, as a time-out, a cancel and a shutdown may each do."""
    await eventually(lambda: not run.cancel())
    assert run.cancelled()


@pytest.fixture(params=[asyncio.new_event_loop, uvloop.new_event_loop], ids=["asyncio", "uvloop"])
def loop_factory(request):
    return request.param


def on_both_loops(test):
    """Runs `test(supervisor, tmp_path)` on each kind of event loop."""

    def wrapper(loop_factory, tmp_path):
        async def main():
            async with Supervisor(tmp_path) as supervisor:
                await test(supervisor, tmp_path)

        with asyncio.Runner(loop_factory=loop_factory) as runner:
            runner.run(main())

    return wrapper


@pytest.fixture
def daemon():
    started, members = [], []

    def launch(home, command):
        process = subprocess.Popen(daemon_command(home, command), stdout=subprocess.PIPE)
        started.append(process)
        announced = [psutil.Process(int(pid)) for pid in process.stdout.readline().split()]
        assert announced
        members.extend(announced)
        return process, announced

    yield launch
    for process in started:
        process.kill()
        process.communicate()
    for member in living(members):
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()


@on_both_loops
async def test_cancel_ends_the_whole_tree_and_no_other(supervisor, tmp_path):
    node, neighbour = supervisor.for_node("a"), supervisor.for_node("b")
    run, members = await start(node, family())
    other_run, others = await start(neighbour, family())
    assert node.pids() == [members[-1].pid]

    await cancel(run)
    assert (living(members), node.pids()) == ([], [])
    assert living(others) == others
    await cancel(other_run)


async def test_a_tree_that_ignores_sigterm_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "GRACE_SECONDS", 0.1)
    async with Supervisor(tmp_path) as supervisor:
        run, members = await start(supervisor.for_node("a"), family("stubborn"))
        await cancel(run)
        assert living(members) == []


@on_both_loops
async def test_an_agent_gets_time_to_clean_up(supervisor, tmp_path):
    script = f"trap 'sleep 0.1; touch {tmp_path}/clean; exit' TERM; sleep 600 & echo $$; wait"
    run, _ = await start(supervisor.for_node("a"), ["sh", "-c", script])
    await cancel(run)
    assert (tmp_path / "clean").exists()


@on_both_loops
async def test_standard_streams_are_real_pipes(supervisor, tmp_path):
    received = bytearray()
    async with spawn(supervisor.for_node("a"), ["sh", "-c", "cat /dev/stdin >/dev/stdout"]) as cat:
        cat.stdin.write(b"x" * 1_000_000)
        cat.stdin.finish()
        await cat.stdout.forward(received.extend)
        assert await cat.wait() == 0
    assert received == b"x" * 1_000_000


@on_both_loops
async def test_a_background_child_neither_holds_up_a_run_nor_outlives_it(supervisor, tmp_path):
    for redirection in ("", ">/dev/null 2>&1"):
        script = f"sleep 600 {redirection} & echo $!"
        async with spawn(supervisor.for_node("a"), ["sh", "-c", script]) as agent:
            members = await announced(agent)
            assert await agent.stdout.read() == b""
            assert await agent.wait() == 0
        assert living(members) == []


@on_both_loops
async def test_runs_share_one_guardian_and_leak_nothing(supervisor, tmp_path):
    me = psutil.Process()
    before = set(guardians(me.pid))

    async def run():
        async with spawn(supervisor.for_node("a"), ["true"]) as agent:
            await agent.stdout.read()
            await agent.wait()

    await run()
    descriptors = me.num_fds()
    await asyncio.gather(*(run() for _ in range(20)))
    assert me.num_fds() <= descriptors
    assert len(set(guardians(me.pid)) - before) == 1


async def test_leaving_the_supervisor_ends_detached_helpers_and_the_guardian(tmp_path):
    detach = (
        "import subprocess as s; "
        "print(s.Popen(['sleep', '600'], start_new_session=True, stdout=-3, stderr=-3).pid)"
    )
    before = guardians(os.getpid())
    async with Supervisor(tmp_path) as supervisor:
        assert guardians(os.getpid()) == before
        async with spawn(supervisor.for_node("a"), [sys.executable, "-c", detach]) as agent:
            members = await announced(agent)
            await agent.stdout.read()
            await agent.wait()
        assert living(members) == members
    assert living(members) == []
    assert guardians(os.getpid()) == before


def test_a_session_whose_id_was_reused_gets_no_signal():
    with subprocess.Popen(["true"]) as earlier:
        session = tree.ProcessSession(earlier.pid)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        session.id = stranger.pid
        tree.end_tree("nobody.", [session])
        assert stranger.poll() is None


@pytest.mark.parametrize(
    "command", [family(), ["env", "-i", "sh", "-c", "echo $$; exec sleep 600"]]
)
def test_no_agent_survives_a_killed_daemon(daemon, tmp_path, command):
    process, members = daemon(tmp_path, command)
    members += guardians(process.pid)
    process.kill()
    until(lambda: not living(members))


def test_a_dead_guardian_is_replaced(daemon, tmp_path):
    process, members = daemon(tmp_path, family())
    (first,) = guardians(process.pid)
    first.kill()
    until(lambda: set(guardians(process.pid)) - {first})
    process.kill()
    until(lambda: not living(members))


async def test_the_next_supervisor_sweeps_its_own_home_alone(daemon, tmp_path):
    process, members = daemon(tmp_path / "ours", family())
    _, others = daemon(tmp_path / "theirs", family())
    (guardian,) = guardians(process.pid)
    guardian.suspend()
    process.kill()
    process.wait()
    guardian.kill()
    assert living(members) == members

    async with Supervisor(tmp_path / "ours"):
        assert living(members) == []
    assert living(others) == others


def test_a_daemon_that_an_agent_started_is_part_of_its_tree(daemon, tmp_path):
    inner = daemon_command(tmp_path / "inner", family())
    process, members = daemon(tmp_path / "outer", inner)
    assert living(members) == members  # Its sweep took neither itself nor its parent for leftovers.
    members += psutil.Process(process.pid).children(recursive=True)
    process.kill()
    until(lambda: not living(members))
