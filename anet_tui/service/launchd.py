"""A launchd agent."""

import os
import plistlib
import re
from collections.abc import Mapping
from pathlib import Path

from anet_tui.service.manager import COMMAND, RETRY_SECONDS, STOP_SECONDS, Manager, call
from node.home import Home


class Launchd(Manager):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.name = f"local.{self._stem}"
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"
        self._domain = f"gui/{os.getuid()}"  # Where agents can reach the login keychain.
        self._target = f"{self._domain}/{self.name}"

    def render(self, environment: Mapping[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self.name,
                "ProgramArguments": list(COMMAND),
                "EnvironmentVariables": dict(environment),
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "ThrottleInterval": RETRY_SECONDS,
                "ExitTimeOut": STOP_SECONDS,
                "ProcessType": "Interactive",  # Anything else is throttled, agents included.
            }
        )

    def enable(self) -> str | None:
        call("launchctl", "enable", self._target)
        return "After a reboot, launchd starts it when you log in."

    def remove(self) -> None:
        if self.pid() is None:  # Unloading it would end the daemon.
            self.stop()
        self.file.unlink()

    def start(self) -> None:
        self.stop()  # launchd reads the file only as it loads it.
        call("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        call("launchctl", "bootout", self._target, must_succeed=False)

    def pid(self) -> int | None:
        found = re.search(
            r'"PID" = (\d+);', call("launchctl", "list", self.name, must_succeed=False) or ""
        )
        return int(found[1]) if found else None
