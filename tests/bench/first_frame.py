"""How soon `anet tui` draws, attached to a running daemon, beside a minimal Textual app.

python -m tests.bench.first_frame [RUNS]
"""

import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from node.home import Home
from tests.support.command import BIN, Anet
from tests.support.terminal import open_pty
from tests.support.waiting import PATIENCE

TARGET = 2.0

MINIMAL = """
from textual.app import App
from textual.widgets import Static

class Minimal(App):
    def compose(self):
        yield Static("drawn")

Minimal().run()
"""


def seconds_until(marks, command, anet):
    """From launch until the program has written each of `marks` to its terminal."""
    near, far = open_pty(80, 24)
    env = anet.env | {"TERM": "xterm-256color"}
    began = time.perf_counter()
    process = subprocess.Popen(command, env=env, cwd=anet.cwd, stdin=far, stdout=far, stderr=far)
    os.close(far)
    output, times = b"", []
    try:
        for mark in marks:
            while mark not in output:
                assert select.select([near], [], [], PATIENCE)[0], f"{mark} was never drawn"
                output += os.read(near, 65_536)
            times.append(time.perf_counter() - began)
    finally:
        process.kill()
        process.wait()
        os.close(near)
    return times


def main(runs=15):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder) / "project"
        project.mkdir()
        anet = Anet(Home(Path(folder).resolve() / "home"), project)
        anet.up()
        try:
            anet("node", "create", "parrot", "--runtime", "echo")
            samples = [
                seconds_until([b"drawn"], [sys.executable, "-c", MINIMAL], anet)
                + seconds_until([b"Approvals", b"1/1 online"], [BIN / "anet", "tui"], anet)
                for _ in range(runs + 1)
            ]
        finally:
            anet("down")
    # The first pair only warms the caches.
    minimal, frame, data = map(statistics.median, zip(*samples[1:], strict=True))
    print(f"minimal Textual app   {minimal:.3f} s   (medians of {runs}, interleaved)")
    print(f"first frame           {frame:.3f} s   {frame / minimal:.2f}x, target {TARGET}x")
    print(f"nodes on screen       {data:.3f} s   {data / minimal:.2f}x")
    return frame / minimal <= TARGET


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
