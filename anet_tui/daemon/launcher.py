"""Starting a daemon that outlives its terminal, and stopping it again."""

import contextlib
import json
import os
import subprocess
import sys

import psutil

from anet_tui.daemon.database_choice import VARIABLE, database_setting
from anet_tui.daemon.lock import lock_holder
from anet_tui.service.start import installed_service, start_service
from hub.protocol.errors import AnetError, Reason
from node.control.status import daemon_status
from node.home import Home

_STOP_SECONDS = 30


def start_daemon(home: Home, *, persistent: bool, **listening: object) -> bool:
    """Start the daemon and wait until it is ready. Return False if one was already running."""
    home.create()
    if lock_holder(home) is None:
        if "database" not in listening:
            listening |= database_setting(home)
        try:
            if service := installed_service(home):
                start_service(service, listening)
            else:
                _spawn(home, {"persistent": persistent, "listening": listening})
            return True
        except AnetError as error:
            if error.reason is not Reason.DAEMON_RUNNING:  # Someone else won the race.
                raise
    daemon_status(home)  # The socket accepts early, and answers once the daemon is ready.
    return False


def _spawn(home: Home, options: dict[str, object]) -> None:
    environment = {name: value for name, value in os.environ.items() if name != VARIABLE}
    log = os.open(home.log_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        # -P keeps a `hub/` or `node/` in the current directory from being imported.
        starter = subprocess.run(
            [sys.executable, "-P", "-m", "anet_tui.daemon"],
            env=environment | {"ANET_HOME": str(home.path)},
            cwd="/",
            input=json.dumps(options).encode(),  # They may hold a password.
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    finally:
        os.close(log)
    if not starter.stdout:
        raise AnetError(Reason.INTERNAL, "The daemon ended as it started; `anet logs` says why.")
    report = json.loads(starter.stdout)
    if not report["ok"]:
        raise AnetError.from_json(report)


def stop_daemon(home: Home) -> bool:
    """Stop the daemon and wait until it and its agents are gone. Return False if none ran."""
    pid = lock_holder(home)
    if pid is not None:
        _end(pid)
    if service := installed_service(home):
        service.stop()  # It would bring back a daemon that had failed, or had to be killed.
    return pid is not None


def _end(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        daemon = psutil.Process(pid)
        daemon.terminate()
        if not _ended(daemon):
            daemon.kill()
            _ended(daemon)


def _ended(daemon: psutil.Process) -> bool:
    # Where nothing reaps orphans, as in many containers, an ended daemon lingers as a zombie.
    for _ in range(_STOP_SECONDS * 50):
        with contextlib.suppress(psutil.TimeoutExpired):
            daemon.wait(0.02)
        if not daemon.is_running() or daemon.status() == psutil.STATUS_ZOMBIE:
            return True
    return False
