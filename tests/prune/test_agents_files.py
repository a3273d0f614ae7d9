"""Whatever agents leave in a home, a backup is made, and a restore destroys none of it."""

import os
import tempfile
from pathlib import Path

import pytest

from node.home import Home
from tests.support.command import Anet


@pytest.fixture
def other_disk(tmp_path):
    if (
        not os.access("/dev/shm", os.W_OK)
        or Path("/dev/shm").stat().st_dev == tmp_path.stat().st_dev
    ):
        pytest.skip("There is no second file system to write to.")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def leave(folder, text):
    (folder / "tree/deep").mkdir(parents=True)
    (folder / "tree/deep/report.txt").write_text(text)
    for name in ("closed", "listed"):
        (folder / name).mkdir()
        (folder / name / "inside").write_text(text)
    (folder / "secret").write_text(text)
    (folder / "link").symlink_to(folder / "tree")
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")
    modes = {"tree/deep/report.txt": 0o400, "tree/deep": 0o500, "tree": 0o500}
    for name, mode in (modes | {"closed": 0, "listed": 0o400, "secret": 0}).items():
        (folder / name).chmod(mode)


def test_odd_files_are_named_and_the_rest_is_carried(anet, tmp_path):
    anet.up()
    anet("down")
    unsent = "work/.files/aid/unsent/task.1"
    leave(anet.home.path / unsent, "before")
    done = anet.run("backup", file := tmp_path / "copy.zip")
    assert done.returncode == 0, done.err
    named = {line.rpartition("/")[2] for line in done.err.splitlines() if unsent in line}
    assert named == {"closed", "listed", "secret", "link", "loop", "pipe"}

    other = Anet(Home(tmp_path / "other"), anet.cwd)
    other("restore", file)
    assert (other.home.path / unsent / "tree/deep/report.txt").read_text() == "before"
    assert not list(other.home.path.glob("replaced-*"))


def test_a_restore_keeps_all_that_the_home_held(anet, tmp_path):
    anet.up()
    anet("down")
    (result := anet.home.work / ".files/aid/task.1/out/result.txt").parent.mkdir(parents=True)
    result.write_text("before")
    anet("backup", file := tmp_path / "copy.zip")
    result.write_text("after")
    leave(result.parent, "after")
    (edit := anet.home.work / "coder/edit.py").parent.mkdir()
    edit.write_text("uncommitted")
    (anet.home.work / ".files").chmod(0o500)
    anet.home.server.chmod(0)

    anet("restore", file, "--yes")
    assert (result.read_text(), edit.read_text()) == ("before", "uncommitted")
    (kept,) = anet.home.path.glob("replaced-*/work/.files/aid/task.1/out")
    for name in ("result.txt", "tree/deep/report.txt"):
        assert (kept / name).read_text() == "after"


def test_a_home_with_only_a_databases_copy_left_is_not_taken_for_empty(anet, tmp_path):
    anet.up()
    anet("backup", file := tmp_path / "copy.zip")
    other = Anet(Home(tmp_path / "other"), anet.cwd)
    other.home.server.mkdir(parents=True)
    (other.home.server / "hub.db.v2").write_text("all that is left")
    other("restore", file, "--yes")
    (kept,) = other.home.path.glob("replaced-*/server/hub.db.v2")
    assert kept.read_text() == "all that is left"


def test_run_files_are_restored_when_work_is_on_another_disk(anet, tmp_path, other_disk):
    anet.up()
    anet("down")
    anet.home.work.symlink_to(other_disk)
    (result := anet.home.work / ".files/aid/unsent/task.1/result.txt").parent.mkdir(parents=True)
    result.write_text("before")
    anet("backup", file := tmp_path / "copy.zip")
    result.write_text("after")
    anet("restore", file, "--yes")
    assert result.read_text() == "before"
    (kept,) = other_disk.glob(".files-replaced-*/aid/unsent/task.1/result.txt")
    assert kept.read_text() == "after"
