"""A real hub is made to break its promises, by putting an older database under it."""

import ast
import asyncio
import shutil
import subprocess
import sys

import pytest

from tests.torture import plan
from tests.torture.checker import check
from tests.torture.clock import CAN_JUMP, Clock
from tests.torture.evidence import Evidence, take_down_ending
from tests.torture.folder import Folder
from tests.torture.network import Network
from tests.torture.processes import SOURCE
from tests.torture.short import SECONDS
from tests.torture.wire import Witness, new_task

pytestmark = pytest.mark.timeout(SECONDS)


async def verdicts_around_a_rollback(folder):
    async with Network(folder, seed=1).running() as network:
        hub = network.hubs["hub"]

        def witness(label):
            return Witness(network.direct(), folder / "told", label)

        def send(label):
            return witness(label).send(new_task("worker-hub", label, "quick"))

        def finish(label):
            while witness(label).wait(send(label))["state"] != "completed":
                pass

        async def copy_database(source, target):
            await hub.kill()
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(source, target)
            await hub.start()

        async def verdict():
            shutil.rmtree(folder / "chains", ignore_errors=True)
            await take_down_ending(network)
            return check(Evidence.read(folder))

        await hub.anet("node", "stop", "worker-hub")
        send("queued in the copy")
        await copy_database(hub.home.server, folder / "copy")
        await hub.anet("node", "start", "worker-hub")
        finish("queued in the copy")
        finish("not in the copy")
        before = await verdict()
        await copy_database(folder / "copy", hub.home.server)
        finish("queued in the copy")
        return before, await verdict()


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    return asyncio.run(verdicts_around_a_rollback(Folder(tmp_path_factory.mktemp("planted"))))


def test_the_checker_finds_nothing_before_the_rollback(verdicts):
    assert not any(verdicts[0].values())


def test_the_checker_catches_a_planted_loss(verdicts):
    (breach,) = verdicts[1]["No acknowledged task is lost"]
    assert breach.startswith("not in the copy was acknowledged")


def test_the_checker_catches_a_planted_double_run(verdicts):
    breaches = verdicts[1]["No attempt starts twice"]
    assert "worker-hub ran queued in the copy 2 times, on 1 starts" in breaches


def test_the_checker_and_the_clients_load_none_of_anets_code():
    modules = ", ".join(f"tests.torture.{m}" for m in ("checker", "evidence", "sender", "watcher"))
    source = f"import sys, {modules}; print([name.partition('.')[0] for name in sys.modules])"
    assert not {"anet_tui", "channels", "hub", "node"} & set(python(source))


def test_a_seed_decides_the_errands_and_the_faults():
    def planned(seed):
        return plan.errands(seed, 500), plan.faults(seed, 500, 20, ["hub"], False, True, True)

    assert planned(7) == planned(7) != planned(8)


@pytest.mark.skipif(not CAN_JUMP, reason="moving a process's clock needs Linux and a C compiler")
def test_a_clock_really_jumps(tmp_path):
    clock = Clock(tmp_path, "test")
    clock.set(-90_000)
    source = "import datetime, time; print([time.time(), datetime.datetime.now().timestamp()])"
    for real, moved in zip(python(source), python(source, clock.env), strict=True):
        assert 89_000 < real - moved <= 90_000


def python(source, env=None):
    printed = subprocess.check_output([sys.executable, "-c", source], cwd=SOURCE, env=env or {})
    return ast.literal_eval(printed.decode())
