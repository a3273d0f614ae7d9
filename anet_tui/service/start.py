"""Starts the daemon through its service, for `anet up`, and reads the outcome.

The service manager starts the process, so the options and the outcome pass through two files in the
home.
"""

import json
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from anet_tui.service.launchd import Launchd
from anet_tui.service.manager import Manager
from anet_tui.service.systemd import Systemd
from hub.protocol.errors import AnetError, Reason
from node.home import Home
from node.home_files import write_private

_START_SECONDS = 120


def manager_for(home: Home) -> Manager:
    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


def installed_service(home: Home) -> Manager | None:
    manager = manager_for(home)
    return manager if manager.file.exists() else None


def options_file(home: Home) -> Path:
    return home.path / "service-options.json"


def report_file(home: Home) -> Path:
    return home.path / "service-report.json"


def start_service(manager: Manager, listening: Mapping[str, object]) -> None:
    """Start the service and wait for the daemon. If it fails, stop the service from retrying."""
    options, report = options_file(manager.home), report_file(manager.home)
    report.unlink(missing_ok=True)
    write_private(options, json.dumps(listening).encode())
    try:
        manager.start()
        answer = _await_report(manager, report)
    finally:
        options.unlink(missing_ok=True)
    if not answer["ok"]:
        error = AnetError.from_json(answer)
        if error.reason is not Reason.DAEMON_RUNNING:
            manager.stop()
        raise error


def _await_report(manager: Manager, report: Path) -> Mapping[str, object]:
    deadline, missed = time.monotonic() + _START_SECONDS, 0
    while missed < 5 and time.monotonic() < deadline:
        for _ in range(20):
            if report.exists():
                answer: Mapping[str, object] = json.loads(report.read_text())
                return answer
            time.sleep(0.05)
        missed += manager.pid() is None
    return AnetError(
        Reason.INTERNAL,
        f"The service {manager.name} did not bring the daemon up; see `anet logs`, and if anet "
        "has moved, run `anet service install` again.",
    ).to_json()
