"""On a real, small file system. These are skipped unless root can mount one, as on Linux."""

import asyncio
import contextlib
import shutil
import subprocess

import pytest

from hub.protocol.errors import AnetError
from hub.protocol.limits import MIB, RESULT_BYTES
from hub.protocol.messages import NewMessage
from hub.protocol.tasks.models import TaskFilter
from hub.sqlite.disk_reserve import KEPT_BYTES
from node.home import Home
from tests.support.agents import GATED, answer, ended, release, started
from tests.support.hub import refused, send
from tests.support.waiting import eventually

LARGEST_RESULT = [*GATED[:2], f"{GATED[2]} > /dev/null; yes | head -c {RESULT_BYTES - 8}"]


@pytest.fixture
def home(tmp_path, project):
    (disk := tmp_path / "disk").mkdir()
    size = f"size={KEPT_BYTES + 64 * MIB}"
    if subprocess.run(["sh", "-c", f'mount -t tmpfs -o {size} tmpfs "$0"', disk]).returncode:
        pytest.skip("cannot mount a tmpfs")
    yield Home(disk / "home")
    subprocess.run(["umount", "--lazy", disk], check=True)


@contextlib.contextmanager
def leaving_free(home, size):
    """As another program would."""
    filler = home.path.parent / "filler"
    with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
        while (excess := shutil.disk_usage(home.path).free - size) > 0:
            file.write(bytes(min(excess, MIB)))
    try:
        yield
    finally:
        filler.unlink()


@pytest.mark.parametrize("free", [KEPT_BYTES - MIB, 0], ids=["nearly", "utterly"])
async def test_a_full_disk_refuses_new_work_and_ends_the_old(client, home, project, free):
    await client.create_node(alias="w", runtime="command", command=LARGEST_RESULT, cwd=project)
    await client.create_node(alias="echo", runtime="echo", cwd=project)
    running, queued = await started(client, "w"), await send(client.hub, "w", message_id="m")
    with leaving_free(home, free):
        for new_work in (
            send(client.hub, "echo"),
            client.hub.send_message(NewMessage(to="echo", text="hello")),
            client.hub.attach("notes.txt", b"notes"),
        ):
            with refused("disk_full", "anet prune"):
                await new_work
        assert (await send(client.hub, "w", message_id="m")).id == queued.id
        assert (await client.hub.cancel(queued.id)).state == "canceled"
        with refused("disk_full"):
            await client.hub.retry(queued.id)
        await eventually(lambda: release(project))
        assert len((await ended(client, running)).result) == RESULT_BYTES
    assert (await answer(client, "echo")).state == "completed"
    assert len((await client.hub.tasks(TaskFilter())).tasks) == 3


@pytest.mark.slow
async def test_our_own_writes_stop_short_and_only_the_stored_are_acknowledged(client, home):
    await client.create_node(alias="w", runtime="manual", cwd=home.path)
    sends = (send(client.hub, "w", "x" * MIB) for _ in range(80))
    answers = await asyncio.gather(*sends, return_exceptions=True)
    taken = {task.id for task in answers if not isinstance(task, AnetError)}
    assert {error.reason for error in answers if isinstance(error, AnetError)} == {"disk_full"}
    assert taken and taken == {t.id for t in (await client.hub.tasks(TaskFilter(limit=100))).tasks}
    assert shutil.disk_usage(home.path).free > KEPT_BYTES - 8 * MIB


async def test_a_result_outlasts_a_disk_that_stays_full(daemon, client, home, project):
    await client.create_node(alias="w", runtime="command", command=LARGEST_RESULT, cwd=project)
    task = await started(client, "w")
    (home.server / "hub.db.spare").unlink()  # As if that space had been taken too.
    with leaving_free(home, 0):
        await eventually(lambda: release(project))
        await eventually(lambda: daemon.fleet.running("w").worker.reporting.unreported)
        assert (await client.hub.task(task.id)).state == "running"
    assert len((await ended(client, task)).result) == RESULT_BYTES
