"""No test here reaches the machine's own service manager: stand-ins come first on the PATH."""

import json
import os
import plistlib
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from anet_tui.daemon.lock import lock_holder
from anet_tui.service.launchd import Launchd
from anet_tui.service.start import start_service
from anet_tui.service.systemd import unit
from hub.protocol.errors import Reason
from node.control.status import daemon_status
from tests.support import service_manager
from tests.support.hub import refused

AWKWARD = "50% of $HOME %h ${X} é"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="The command then uses launchd.")
with_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="Needs systemd.")


@pytest.fixture
def anet(machine):
    anet = machine(AWKWARD)
    anet.user = anet.home.path.parent
    (stand_ins := anet.user / "bin").mkdir()
    for name in ("systemctl", "loginctl", "launchctl"):
        command = shlex.join([sys.executable, "-P", service_manager.__file__, name])
        (stand_ins / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (stand_ins / name).chmod(0o755)
    anet.env["PATH"] = f"{stand_ins}:{anet.env['PATH']}"
    anet.home.server.mkdir(parents=True)
    (anet.home.server / "config.json").write_text('{"port": 0}')
    return anet


def verify(file):
    """It reads the file and starts nothing."""
    env = {"HOME": str(file.parent), "XDG_RUNTIME_DIR": str(file.parent), "PATH": os.defpath}
    done = subprocess.run(
        [shutil.which("systemd-analyze"), "verify", "--user", "--man=no", file],
        env=env | {"SYSTEMD_LOG_LEVEL": "debug"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and f"{file}:" not in done.stderr, done.stderr
    return done.stdout


@pytest.mark.slow
@with_systemd
def test_systemd_reads_awkward_paths_as_they_were_meant(tmp_path):
    program = tmp_path / AWKWARD / "python"
    program.parent.mkdir()
    program.symlink_to(sys.executable)
    path = f'/a "b" \\n/{AWKWARD}'
    file = tmp_path / "anet.service"
    file.write_text(unit(file.name, (str(program), "-P"), {"PATH": path}))
    assert f"Environment: PATH={path}\n" in verify(file)
    with refused(Reason.BAD_CONFIG, "another folder"):
        unit(file.name, ("/o'brien/python",), {})


@pytest.mark.slow
@on_linux
def test_the_service_runs_the_daemon_for_every_command_that_starts_one(anet):
    assert anet.run("service", "status").returncode == 1
    anet.up()
    anet("node", "create", "path", "--runtime", "command", "--", "sh", "-c", 'printf %s "$PATH"')
    by_hand = lock_holder(anet.home)
    secret = {"HTTPS_PROXY": "http://me:hunter2@127.0.0.1:1", "ANTHROPIC_API_KEY": "hunter2"}
    installed = anet.run("service", "install", env=secret)
    assert "anet restart --drain" in installed.err and "HTTPS_PROXY" in installed.err
    assert lock_holder(anet.home) == by_hand and "without it" in anet.run("service", "status").out

    anet("restart", "--drain")
    status = anet.json("service", "status")
    assert status["running"] and status["pid"] == int((anet.user / "service.pid").read_text())
    assert "hunter2" not in Path(status["file"]).read_text()
    assert anet("send", "path", "x", "--wait") == anet.env["PATH"]
    calls = (anet.user / "calls").read_text()
    assert f"enable {status['name']}" in calls and "enable-linger" in calls

    anet("down")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "[port_taken]" in anet.refusal("up", "--port", taken.getsockname()[1])
    assert (anet.user / "calls").read_text().endswith(f"stop {status['name']}\n")
    anet("up", "--open-registration")
    assert json.loads((anet.home.server / "config.json").read_text())["open_registration"]
    pid = anet.json("service", "status")["pid"]

    anet("service", "uninstall")
    assert not Path(status["file"]).exists() and lock_holder(anet.home) == pid


@on_linux
@with_systemd
def test_installing_starts_it_and_a_missing_manager_changes_nothing(anet, tmp_path):
    (anet.user / "no-systemctl").touch()
    assert "Failed to connect to bus" in anet.refusal("service", "install")
    assert not list(anet.user.rglob("*.service")) and lock_holder(anet.home) is None
    (anet.user / "no-systemctl").rename(anet.user / "no-loginctl")
    assert "enable-linger" in anet.run("service", "install").err
    file = shutil.copy(anet.json("service", "status")["file"], tmp_path)
    assert f"Environment: ANET_HOME={anet.home.path}\n" in verify(Path(file))


@pytest.mark.slow
def test_the_launchd_agent_parses_and_runs_the_daemon(anet, monkeypatch):
    environment = {"ANET_HOME": str(anet.home.path), "PATH": f"{anet.env['PATH']}:/<&>"}
    with monkeypatch.context() as shell:
        shell.setenv("HOME", str(anet.user))
        shell.setenv("PATH", anet.env["PATH"])
        launchd = Launchd(anet.home)
        launchd.file.parent.mkdir(parents=True)
        launchd.file.write_bytes(launchd.render(environment))
        agent = plistlib.loads(launchd.file.read_bytes())
        assert agent["EnvironmentVariables"] == environment and agent["Label"] == launchd.file.stem
        assert agent["RunAtLoad"] and agent["KeepAlive"] == {"SuccessfulExit": False}
        launchd.enable()
        start_service(launchd, {})
        pid = launchd.pid()
        launchd.remove()
    assert daemon_status(anet.home)["pid"] == pid and not launchd.file.exists()
