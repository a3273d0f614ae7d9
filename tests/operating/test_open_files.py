"""A real daemon under a hard limit on open files."""

import asyncio
import contextlib
import socket
import subprocess

import psutil
import pytest

from anet_tui.client.client import Client
from tests.support.agents import answer
from tests.support.command import UNPRIVILEGED
from tests.support.machines import join_words, shells
from tests.support.waiting import eventually

NODES = 249


def up_within(anet, limit, *options):
    """Start the daemon under that hard limit, and return its process."""
    line = f'ulimit -n {limit}; anet up "$@"'
    subprocess.run([*UNPRIVILEGED, "sh", "-c", line, "sh", *options], env=anet.env, check=True)
    return psutil.Process(int(anet.home.lock_file.read_text()))


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("joined", [False, True], ids=["own hub", "joined"])
async def test_249_nodes_work_within_1024_open_files(anet, tmp_path, joined):
    with shells(tmp_path) as shell:
        if joined:
            (hub := shell("hub")).up()
            anet(*join_words(hub))
            anet("down")
        up_within(anet, 1024, *([] if joined else ["--port", "0"]))
        async with Client.open(anet.home) as client:
            for number in range(NODES):
                await client.create_node(alias=f"n{number}", runtime="command", command=["cat"])
            assert (await answer(client, "n0", "before")).result == "before"
        anet("down")
        daemon = up_within(anet, 1024)
        async with Client.open(anet.home) as client:
            for first in range(0, NODES, 20):
                names = [f"n{number}" for number in range(first, min(first + 20, NODES))]
                tasks = await asyncio.gather(*(answer(client, name, name) for name in names))
                assert [task.result for task in tasks] == names
        # A joined machine keeps one stream for each node.
        await eventually(lambda: daemon.num_fds() < 80 + joined * NODES)
        assert "open files" not in anet.home.log_file.read_text()


@pytest.mark.slow
async def test_running_short_is_shown_and_refuses_a_new_node_with_the_cure(anet):
    daemon = up_within(anet, 400, "--port", "0")
    with contextlib.ExitStack() as idlers:

        def use_up_to(count):
            for _ in range(count - daemon.num_fds()):
                idlers.enter_context(socket.socket(socket.AF_UNIX)).connect(str(anet.home.socket))

        use_up_to(375)
        await eventually(lambda: daemon.num_fds() >= 370)
        assert "of the 400 open files" in anet("status")
        assert "ulimit -n" in anet.run("doctor").out
        assert "ulimit -n" in anet.refusal("node", "create", "w", "--runtime", "echo")
        use_up_to(420)
        await eventually(lambda: daemon.num_fds() >= 399)
        assert "ulimit -n" in anet.refusal("status")
    await eventually(lambda: daemon.num_fds() < 100)
    anet("node", "create", "w", "--runtime", "echo")
    assert "open files" not in anet("status")
