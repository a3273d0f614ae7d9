"""What systemd and launchd have in common."""

import hashlib
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.home import Home

# -P keeps a `hub/` or `node/` in the working directory from being imported.
COMMAND = (sys.executable, "-P", "-m", "anet_tui.service")
RETRY_SECONDS = 5
STOP_SECONDS = 45


class Manager(ABC):
    """One home's service. It counts as installed while its file exists."""

    name: str
    file: Path

    def __init__(self, home: Home) -> None:
        self.home = home
        usual = home.path == Path("~/.anet").expanduser().resolve()
        digest = hashlib.sha256(bytes(home.path)).hexdigest()[:8]
        self._stem = "anet" if usual else f"anet-{digest}"

    @abstractmethod
    def render(self, environment: Mapping[str, str]) -> bytes: ...

    @abstractmethod
    def enable(self) -> str | None:
        """Enable the service without starting it. Return a warning if it depends on a login."""

    @abstractmethod
    def remove(self) -> None:
        """Uninstall the service, leaving a running daemon alone."""

    @abstractmethod
    def start(self) -> None:
        """Start the service from scratch. Call this only while no daemon runs."""

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def pid(self) -> int | None: ...


def call(*command: str, must_succeed: bool = True) -> str | None:
    """Run a command and return its output. On failure, raise if `must_succeed`, or return None."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=2 * STOP_SECONDS,
        )
        if done.returncode == 0:
            return done.stdout
        why = " ".join(done.stderr.split()) or f"exit code {done.returncode}"
    except OSError as error:
        why = str(error.strerror)
    except subprocess.TimeoutExpired:
        why = "no answer"
    if not must_succeed:
        return None
    raise AnetError(
        Reason.BAD_CONFIG,
        f"`{' '.join(command)}` failed ({why}); run this in a login session of your own, or do "
        "without the service: `anet service uninstall`, then `anet up`.",
    )
