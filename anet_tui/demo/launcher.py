"""Runs the demo for the duration of a `with` block."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.home import Home


@contextlib.contextmanager
def running_demo() -> Iterator[Home]:
    """Start the demo and work in its project folder. ANET_* variables are unset permanently."""
    for name in [name for name in os.environ if name.startswith("ANET_")]:
        del os.environ[name]  # They name the user's own home, hub, database and token.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "anet_tui.demo"],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Beyond the reach of ctrl+c and of the terminal's closing.
    ) as director:
        assert director.stdin and director.stdout
        try:
            if not (line := director.stdout.readline()):
                raise AnetError(Reason.INTERNAL, "The demo ended as it started; see above for why.")
            if not (report := json.loads(line))["ok"]:
                raise AnetError.from_json(report)
            with contextlib.chdir(report["project"]):
                yield Home(Path(report["home"]))
        finally:
            director.stdin.close()
            director.wait()
