"""A systemd user unit."""

import os
from collections.abc import Mapping
from pathlib import Path

from anet_tui.service.manager import COMMAND, RETRY_SECONDS, STOP_SECONDS, Manager, call
from hub.protocol.errors import AnetError, Reason
from node.home import Home

_ESCAPES = {ord("\\"): "\\\\", ord('"'): '\\"', ord("%"): "%%"}
_ESCAPES |= {code: f"\\x{code:02x}" for code in (*range(32), 127)}

_UNIT = """\
# Written by `anet service install`. Put changes in `systemctl --user edit {name}`.
[Unit]
Description=anet daemon
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={command}
{environment}
# The daemon ends its agents itself, and records their runs as interrupted.
KillMode=mixed
# An agent that runs out of memory does not take the others with it.
OOMPolicy=continue
TimeoutStopSec={stop}
Restart=on-failure
RestartSec={retry}

[Install]
WantedBy=default.target
"""


class Systemd(Manager):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.name = f"{self._stem}.service"
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
        self.file = settings / "systemd" / "user" / self.name

    def render(self, environment: Mapping[str, str]) -> bytes:
        return unit(self.name, COMMAND, environment).encode()

    def enable(self) -> str | None:
        call("systemctl", "--user", "daemon-reload")
        call("systemctl", "--user", "enable", self.name)
        if call("loginctl", "--no-ask-password", "enable-linger", must_succeed=False) is None:
            return (
                "It runs only while you are logged in, until `sudo loginctl enable-linger $USER`."
            )
        return None

    def remove(self) -> None:
        call("systemctl", "--user", "disable", self.name, must_succeed=False)
        self.file.unlink()
        call("systemctl", "--user", "daemon-reload", must_succeed=False)

    def start(self) -> None:
        # `start` would do nothing while systemd has yet to notice that the last daemon is gone.
        call("systemctl", "--user", "restart", self.name)

    def stop(self) -> None:
        call("systemctl", "--user", "stop", self.name, must_succeed=False)

    def pid(self) -> int | None:
        query = ("systemctl", "--user", "show", "--property=MainPID", "--value", self.name)
        return int((call(*query, must_succeed=False) or "").strip() or 0) or None


def unit(name: str, command: tuple[str, ...], environment: Mapping[str, str]) -> str:
    program, *arguments = command
    if set(program) & set("\\'\"") or not program.isprintable():
        raise AnetError(
            Reason.BAD_CONFIG,
            f"systemd runs no program with a quote or backslash in its path, as {program!r} has; "
            "install anet in another folder.",
        )
    return _UNIT.format(
        name=name,
        command=" ".join(map(_quoted, [f":{program}", *arguments])),  # `:` keeps `$` as it is.
        environment="\n".join(f"Environment={_quoted(f'{k}={v}')}" for k, v in environment.items()),
        stop=STOP_SECONDS,
        retry=RETRY_SECONDS,
    )


def _quoted(word: str) -> str:
    return f'"{word.translate(_ESCAPES)}"'
