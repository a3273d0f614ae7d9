"""The real `anet` command, run as a person's shell would: a clean environment, its own home."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.forking import forked_anet

BIN = Path(sys.executable).parent

# Root ignores file modes and hard limits, which hides faults that everyone else would meet.
_ROOTS_POWERS = "-dac_override,-dac_read_search,-fowner,-sys_resource"
UNPRIVILEGED = (
    ["setpriv", f"--bounding-set={_ROOTS_POWERS}", f"--inh-caps={_ROOTS_POWERS}"]
    if os.geteuid() == 0
    else []
)


class Anet:
    forked = False
    """Whether commands come from a fork server: under pytest they do, in benchmarks they do not."""

    def __init__(self, home, cwd, programs=BIN):
        self.home = home
        self.cwd = cwd
        self.program = programs / "anet"
        self.env = {
            "ANET_HOME": str(home.path),
            "HOME": str(home.path.parent),
            "PATH": f"{programs}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }

    @property
    def command(self):
        """The words that stand for `anet` in a command line."""
        if self.forked:
            return [*UNPRIVILEGED, forked_anet(self.program.parent, *UNPRIVILEGED)]
        return [*UNPRIVILEGED, self.program]

    @property
    def path_for_scripts(self):
        """A PATH on which a script finds the same `anet` as `command` names."""
        return f"{self.command[-1].parent}:{self.env['PATH']}"

    def run(self, *arguments, input=b"", env=None):
        """The finished process, with stdout as bytes and `out` and `err` as text."""
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            input=input.encode() if isinstance(input, str) else input,
            env=self.env | (env or {}),
            cwd=self.cwd,
            capture_output=True,
            timeout=90,
        )
        done.out, done.err = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.err, done.err
        return done

    def __call__(self, *arguments, **options):
        """The stdout of a command that must succeed."""
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.err
        return done.out

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def refusal(self, *arguments, **options):
        """The one line that a refused command prints."""
        done = self.run(*arguments, **options)
        assert (done.returncode, done.out) == (1, ""), done.err
        assert len(done.err.splitlines()) == 1, done.err
        return done.err

    def start(self, *arguments):
        return subprocess.Popen(
            [*self.command, *map(str, arguments)],
            env=self.env,
            cwd=self.cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    @property
    def config(self):
        return json.loads(self.home.config_file.read_text())

    @property
    def as_operator(self):
        """The environment with which a script may pass --yes to an operator's command."""
        return {"ANET_TOKEN": self.config["token"]}

    def up(self):
        """Start the daemon, on a free port the first time, and return its pid."""
        self("up", *([] if self.home.config_file.exists() else ["--port", 0]))
        return int(self.home.lock_file.read_text())
